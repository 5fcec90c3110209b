cmake_minimum_required(VERSION 3.25)
project(oprun VERSION 1.0.0 LANGUAGES C)
include(GNUInstallDirs)

find_program(OPRUN_SWIFTC swiftc REQUIRED)
set(core ${PROJECT_SOURCE_DIR}/Sources/OpRunCore)
set(platform ${PROJECT_SOURCE_DIR}/Sources/CPlatform)
file(GLOB_RECURSE swift_sources CONFIGURE_DEPENDS ${core}/*.swift)
file(GLOB platform_headers ${platform}/include/*)

# Embedded Swift needs only libc. A custom command works with every generator.
add_custom_command(
  OUTPUT core.o
  COMMAND ${OPRUN_SWIFTC} @${core}/embedded.flags -I ${PROJECT_SOURCE_DIR}/include
          -I ${platform}/include -c ${swift_sources} -o core.o
  DEPENDS ${swift_sources} ${platform_headers} ${core}/embedded.flags include/oprun.h
  COMMENT "Compiling the Swift core")

file(WRITE ${PROJECT_BINARY_DIR}/oprun.map "OPRUN_1 { global: oprun_*; local: *; };")
add_library(oprun SHARED core.o ${platform}/shims.c)
target_compile_options(oprun PRIVATE -O2)
target_include_directories(oprun PUBLIC include PRIVATE ${platform}/include)
target_link_options(oprun PRIVATE
  LINKER:--gc-sections,-z,defs,-z,nodelete,--version-script=${PROJECT_BINARY_DIR}/oprun.map)
set_target_properties(oprun PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
add_custom_target(oprun_libraries DEPENDS oprun)

install(TARGETS oprun)
install(FILES include/oprun.h TYPE INCLUDE)
