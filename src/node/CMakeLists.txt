file(GLOB sources CONFIGURE_DEPENDS *.c replicas/dispatcher.c replicas/replica.c)
add_library(tatolab SHARED ${sources})
target_link_libraries(tatolab PUBLIC tl_public_headers PRIVATE tl_endpoint tl_wire tl_frame $<TARGET_NAME_IF_EXISTS:tl_gpu>
                      Threads::Threads)
set_source_files_properties(effect.c PROPERTIES COMPILE_DEFINITIONS TL_HAS_VULKAN=$<TARGET_EXISTS:tl_gpu>)
# Whole, since some of the public API is defined there and used only by nodes.
set_property(TARGET tatolab PROPERTY LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,tl_base,tl_wire,tl_shm,tl_frame,tl_endpoint")
target_link_options(tatolab PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tatolab PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/lib)
install(TARGETS tatolab LIBRARY DESTINATION tatolab/lib)

add_executable(tatolab-dispatcher replicas/main.c)
target_link_libraries(tatolab-dispatcher PRIVATE tatolab tl_private_headers)
set_target_properties(tatolab-dispatcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec
                                                    INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS tatolab-dispatcher RUNTIME DESTINATION tatolab/libexec)
