enum Dump { static func write(to descriptor: Int32) throws(Code) {} }
enum Dot { static func write(to descriptor: Int32) throws(Code) {} }
enum Trace {
  enum Kind { case start, bodyReturned, finish, release }
  static func record(_ k: Kind, _ o: Operation, _ p: Operation? = nil) {}
  static func startIfAsked() {}
  static func start() throws(Code) {}
  static func stop(writingTo descriptor: Int32) throws(Code) {}
}
