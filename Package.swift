// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "oprun",
  products: [
    .library(name: "OpRun", targets: ["OpRun"]),
    .library(name: "OpRunFoundation", targets: ["OpRunFoundation"]),
    .executable(name: "demo", targets: ["demo"]),
  ],
  targets: [
    .systemLibrary(name: "COpRun", path: "include"),
    .target(name: "CPlatform"),
    .target(name: "OpRunCore", dependencies: ["COpRun", "CPlatform"], exclude: ["embedded.flags"]),
    .target(name: "OpRun", dependencies: ["COpRun", "OpRunCore"]),
    .target(name: "OpRunFoundation", dependencies: ["OpRun"]),
    .executableTarget(
      name: "demo", dependencies: ["COpRun", "OpRunCore"], path: "Examples/Demo",
      cSettings: [.headerSearchPath("../../include")]),
    .testTarget(name: "OpRunCoreTests", dependencies: ["OpRunCore"]),
    .testTarget(name: "OpRunTests", dependencies: ["OpRun", "OpRunFoundation"]),
  ]
)
