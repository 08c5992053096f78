cmake_minimum_required(VERSION 3.25)
project(tatolab VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree is shaped like the install, so one set of $ORIGIN run paths serves both.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(TL_TESTS "Build the tests and benchmarks" OFF)
option(TL_EVERY_PART "Fail when a library is missing, rather than leave out what needs it" OFF)
set(TL_CLI_ARCHIVES "" CACHE STRING "Static libraries for the tatolab command, with commas between")
option(TL_FUZZ "Link the fuzz targets with libFuzzer" OFF)

set(TL_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(TL_PACKAGE_DIR ${PROJECT_BINARY_DIR}/python/tatolab)

add_compile_definitions(_GNU_SOURCE TL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -fno-semantic-interposition -fno-plt
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
add_link_options(LINKER:--as-needed)

# A bag's path crosses three of the folders. The builds with tests go without, to link quickly.
if(NOT TL_TESTS AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

include(cmake/dependencies.cmake)
include(cmake/folders.cmake)

foreach(folder base wire shm frame endpoint gpu node http builtins python bridge runtime client mcp web cli)
    add_subdirectory(src/${folder})
endforeach()
include(cmake/package.cmake)

if(TL_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
