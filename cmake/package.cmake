# The Python package: links to the sources in the build tree, copies in the wheel.

file(MAKE_DIRECTORY ${TL_PACKAGE_DIR})
file(GLOB entries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/tatolab/*)
list(FILTER entries EXCLUDE REGEX "__pycache__")
foreach(entry ${entries} ${PROJECT_SOURCE_DIR}/include)
    cmake_path(GET entry FILENAME name)
    file(CREATE_LINK ${entry} ${TL_PACKAGE_DIR}/${name} SYMBOLIC)
endforeach()

install(DIRECTORY include DESTINATION tatolab)

# An installer writes this from the entry point in pyproject.toml.
file(CONFIGURE OUTPUT ${TL_BIN_DIR}/tatolab-python @ONLY CONTENT [[#!/bin/sh
exec "@Python_EXECUTABLE@" -I -c 'import sys
sys.path.insert(0, sys.argv.pop(1))
from tatolab._launch import main
sys.exit(main())' "@PROJECT_BINARY_DIR@/python" "$@"
]])
file(CHMOD ${TL_BIN_DIR}/tatolab-python
     PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
