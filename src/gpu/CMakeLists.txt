if(NOT TL_HAS_gpus)
    return()
endif()

# Only Vulkan's headers: the loader is opened by the first effect, so that other nodes do not pay for it.
tl_folder(gpu tl_shm ${CMAKE_DL_LIBS})
target_include_directories(tl_gpu SYSTEM PUBLIC ${vulkan_INCLUDE_DIRS})

add_executable(tatolab-gpus list/main.c)
target_link_libraries(tatolab-gpus PRIVATE tl_gpu tl_wire)
set_target_properties(tatolab-gpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TL_PACKAGE_DIR}/libexec)
install(TARGETS tatolab-gpus RUNTIME DESTINATION tatolab/libexec)
