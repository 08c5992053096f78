# Each fuzz_NAME.c is one target. With TL_FUZZ libFuzzer drives it; otherwise it only replays the files that it is given.

add_library(tl_fuzz_support STATIC EXCLUDE_FROM_ALL support/fuzz.c)
target_link_libraries(tl_fuzz_support PUBLIC tl_runtime tl_client)
add_library(tl_fuzz_replay STATIC EXCLUDE_FROM_ALL support/replay.c)
target_link_libraries(tl_fuzz_replay PUBLIC tl_fuzz_support)
add_library(tl_fuzz_json OBJECT EXCLUDE_FROM_ALL support/mutate_json.c)
target_link_libraries(tl_fuzz_json PUBLIC tl_fuzz_support)
set(take_json joined kept log_record notes plan secrets)

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
    cmake_path(GET source STEM target)
    string(REPLACE fuzz_ "" name ${target})
    add_executable(${target} EXCLUDE_FROM_ALL ${source})
    if(TL_FUZZ)
        target_link_libraries(${target} PRIVATE tl_fuzz_support $<$<IN_LIST:${name},${take_json}>:tl_fuzz_json>)
        target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    else()
        target_link_libraries(${target} PRIVATE tl_fuzz_replay)
    endif()
    if(NOT TL_FUZZ AND CMAKE_C_FLAGS MATCHES "sanitize=address")
        file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
        add_dependencies(c-tests ${target})
        add_test(NAME ${target} COMMAND ${target} ${corpus})
        set_tests_properties(${target} PROPERTIES TIMEOUT 120)
    endif()
endforeach()

if(TL_FUZZ)
    # Tracing every comparison in their loops over the whole pool would take most of the ring target's time.
    target_compile_options(tl_shm PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()

# The command line is no library.
set(printing render/log_format.c render/output.c interrupt.c)
list(TRANSFORM printing PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
target_sources(fuzz_log_record PRIVATE ${printing})

target_link_libraries(fuzz_mcp PRIVATE tl_mcp)
target_link_libraries(fuzz_web_guard PRIVATE tl_http)
target_link_libraries(fuzz_packets PRIVATE tl_bridge)
target_link_libraries(fuzz_notes PRIVATE tl_bridge)
