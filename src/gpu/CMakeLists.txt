# Only Vulkan's headers: the loader is opened by the first effect, so that other nodes do not pay for it.
tl_folder(gpu tl_shm ${CMAKE_DL_LIBS})
target_include_directories(tl_gpu SYSTEM PUBLIC ${vulkan_INCLUDE_DIRS})
