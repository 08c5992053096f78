# The extensions keep to the stable ABI, so one build serves every CPython from 3.11 on.
function(tl_extension target name)
    add_library(${target} MODULE ${ARGN})
    target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030B0000)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX .abi3.so
                          LIBRARY_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR} INSTALL_RPATH $ORIGIN/lib)
    install(TARGETS ${target} LIBRARY DESTINATION tatolab)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c)
tl_extension(tl_python _native ${sources})
target_link_libraries(tl_python PRIVATE tatolab tl_public_headers Python::Module Threads::Threads)

# Audio windows, apart so that other nodes do not load libswresample.
if(TL_HAS_resampler)
    tl_extension(tl_python_audio _audio audio/module.c ../builtins/common/audio_bag.c)
    target_link_libraries(tl_python_audio PRIVATE tl_resampler Python::Module)
endif()
