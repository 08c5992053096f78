file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tatolab SHARED ${sources})
target_link_libraries(tatolab PUBLIC tl_public_headers PRIVATE tl_endpoint tl_wire tl_frame $<TARGET_NAME_IF_EXISTS:tl_gpu>
                      Threads::Threads)
set_source_files_properties(effect.c PROPERTIES COMPILE_DEFINITIONS TL_HAS_VULKAN=$<TARGET_EXISTS:tl_gpu>)
# Whole, since some of the public API is defined there and used only by nodes.
set_property(TARGET tatolab PROPERTY LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,tl_base,tl_wire,tl_shm,tl_frame")
target_link_options(tatolab PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tatolab PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/lib)
install(TARGETS tatolab LIBRARY DESTINATION tatolab/lib)
