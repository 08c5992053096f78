# The files that `tatolab new` writes become C: `{"stream.py", "\x22…"}` for template/stream.py.in.
file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/template template/*.in)
set(entries "")
foreach(template ${templates})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS template/${template})
    file(READ template/${template} text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(REGEX REPLACE "\\.in$" "" path ${template})
    string(APPEND entries "{\"${path}\", \"${text}\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@entries@" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tl_cli ${sources})
target_include_directories(tl_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tl_cli PRIVATE tl_mcp tl_inspect tl_runtime)
set_target_properties(tl_cli PROPERTIES OUTPUT_NAME tatolab RUNTIME_OUTPUT_DIRECTORY ${TL_BIN_DIR})

# A program of its own, so that no other command waits for an HTTP and a TLS library to load.
add_executable(tatolab-ui ui/main.c interrupt.c output.c)
target_link_libraries(tatolab-ui PRIVATE tl_web)
set_target_properties(tatolab-ui PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec)
install(TARGETS tatolab-ui RUNTIME DESTINATION tatolab/libexec)

if(SKBUILD)
    install(TARGETS tl_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
    install(TARGETS tl_cli RUNTIME DESTINATION bin)
endif()
