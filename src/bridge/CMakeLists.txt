if(NOT TL_HAS_bridge)
    return()
endif()

# A program of its own, so that a machine that has joined nothing never loads libnats.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(tl_bridge STATIC ${sources})
target_link_libraries(tl_bridge PUBLIC tl_private_headers tl_wire tl_shm PkgConfig::nats Threads::Threads)

add_executable(tatolab-bridge main.c)
target_link_libraries(tatolab-bridge PRIVATE tl_bridge)
set_target_properties(tatolab-bridge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec)
install(TARGETS tatolab-bridge RUNTIME DESTINATION tatolab/libexec)
