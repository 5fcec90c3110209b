// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "oprun",
  targets: [
    .systemLibrary(name: "COpRun", path: "include"),
    .target(name: "CPlatform"),
    .target(name: "OpRunCore", dependencies: ["COpRun", "CPlatform"], exclude: ["embedded.flags"]),
  ]
)
