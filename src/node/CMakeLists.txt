file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tatolab SHARED ${sources})
# Whole, since some of the public API is defined there and used only by nodes.
target_link_libraries(tatolab PUBLIC tl_public_headers
                      PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,tl_base,tl_wire> tl_shm Threads::Threads)
target_link_options(tatolab PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tatolab PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/lib)
install(TARGETS tatolab LIBRARY DESTINATION tatolab/lib)
