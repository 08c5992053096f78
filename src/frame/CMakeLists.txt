add_library(tl_frame STATIC convert.c depth.c matrix.c sampler.c scale.c tensor.c)
target_link_libraries(tl_frame PUBLIC tl_shm m)

# kernels.c, once for each instruction set. Its loops are written to be vectorized, which GCC does not do at -O2.
function(tl_kernels name)
    add_library(tl_kernels_${name} OBJECT kernels.c)
    target_link_libraries(tl_kernels_${name} PRIVATE tl_private_headers)
    target_compile_definitions(tl_kernels_${name} PRIVATE TL_KERNELS=tl_kernels_${name})
    # With no fused multiply-add, every processor gives the same pixels.
    target_compile_options(tl_kernels_${name} PRIVATE -O3 -ffp-contract=off -fno-trapping-math ${ARGN})
    set_target_properties(tl_kernels_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    target_sources(tl_frame PRIVATE $<TARGET_OBJECTS:tl_kernels_${name}>)
endfunction()

tl_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    tl_kernels(sse4 -msse4.1)
    tl_kernels(avx2 -mavx2)
endif()
