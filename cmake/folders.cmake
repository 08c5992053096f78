# The two sets of headers that a target may see.
add_library(tl_public_headers INTERFACE)
target_include_directories(tl_public_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
add_library(tl_private_headers INTERFACE)
target_include_directories(tl_private_headers INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tl_private_headers INTERFACE tl_public_headers)

# Makes the current folder the static library tl_<name>, which links only what follows the name. A `main.c` is
# left for a program.
function(tl_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(tl_${name} STATIC ${sources})
    target_link_libraries(tl_${name} PUBLIC tl_private_headers ${ARGN})
endfunction()
