// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "SwiftJobs",
  dependencies: [.package(name: "oprun", path: "../../../..")],
  targets: [
    .executableTarget(
      name: "SwiftJobs", dependencies: [.product(name: "OpRun", package: "oprun")], path: "Sources")
  ]
)
