# The extension under tatolab.stream. It keeps to the stable ABI, so one build serves every CPython from 3.11 on.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tl_python MODULE ${sources})
target_compile_definitions(tl_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tl_python PRIVATE tatolab tl_public_headers Python::Module Threads::Threads)
set_target_properties(tl_python PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}
    INSTALL_RPATH $ORIGIN/lib)
install(TARGETS tl_python LIBRARY DESTINATION tatolab)

if(NOT TL_HAS_resampler)
    return()
endif()

# Audio windows, apart so that other nodes do not load libswresample.
add_library(tl_python_audio MODULE audio/module.c ../builtins/common/audio_bag.c)
target_compile_definitions(tl_python_audio PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tl_python_audio PRIVATE tl_resampler Python::Module)
set_target_properties(tl_python_audio PROPERTIES
    PREFIX "" OUTPUT_NAME _audio SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}
    INSTALL_RPATH $ORIGIN/lib)
install(TARGETS tl_python_audio LIBRARY DESTINATION tatolab)
