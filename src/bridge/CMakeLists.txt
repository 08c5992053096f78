if(NOT TL_HAS_bridge)
    return()
endif()

# A program of its own, so that a machine that has joined nothing never loads libnats.
tl_folder(bridge tl_endpoint PkgConfig::nats Threads::Threads)

add_executable(tatolab-bridge main.c)
target_link_libraries(tatolab-bridge PRIVATE tl_bridge)
set_target_properties(tatolab-bridge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec)
install(TARGETS tatolab-bridge RUNTIME DESTINATION tatolab/libexec)
