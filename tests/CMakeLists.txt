# Each test_*.c is one cmocka program.

# The shared-memory layer once more, calling a hook between every two of its steps.
get_target_property(shm_sources tl_shm SOURCES)
add_library(tl_shm_stepped STATIC ${shm_sources})
target_compile_definitions(tl_shm_stepped PUBLIC TL_STEP_HOOK=on_step)
target_link_libraries(tl_shm_stepped PUBLIC tl_base)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(tl_test_support STATIC ${support_sources})
target_include_directories(tl_test_support PUBLIC .)
target_link_libraries(tl_test_support PUBLIC tl_wire PkgConfig::cmocka Threads::Threads)

add_custom_target(c-tests)
file(GLOB tests CONFIGURE_DEPENDS */test_*.c)
foreach(source ${tests})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE tl_test_support $<IF:$<STREQUAL:${name},test_crash>,tl_shm_stepped,tl_shm>)
    add_dependencies(c-tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    # A lost wake-up shows as a hang.
    set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

target_sources(test_live_clock PRIVATE ${PROJECT_SOURCE_DIR}/src/builtins/network/live_clock.c)
target_include_directories(test_live_clock PRIVATE ${PROJECT_SOURCE_DIR}/src/builtins ${avutil_INCLUDE_DIRS})

target_sources(test_level PRIVATE ${PROJECT_SOURCE_DIR}/src/builtins/codec/level.c)
target_include_directories(test_level PRIVATE ${PROJECT_SOURCE_DIR}/src/builtins)

foreach(name test_packets test_offset test_window)
    target_link_libraries(${name} PRIVATE tl_bridge)
endforeach()

target_sources(test_series PRIVATE ${PROJECT_SOURCE_DIR}/src/runtime/inspect/series.c)

target_link_libraries(test_convert PRIVATE tl_frame)

add_subdirectory(fakes)
add_subdirectory(fuzz)
add_subdirectory(node/c_nodes)
