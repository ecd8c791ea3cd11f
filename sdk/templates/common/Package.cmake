# `pip wheel .` makes a wheel, in which the plugin is the only file of a package: see pyproject.toml.
if(SKBUILD)
  install(TARGETS plugin DESTINATION tenon_plugin_@IDENTIFIER@ COMPONENT wheel)
endif()

# `cpack` in the build folder makes a tarball, and `cpack -G DEB` a Debian package.
string(REPLACE "_" "-" package ${PROJECT_NAME})
string(TOLOWER tenon-plugin-${package} CPACK_PACKAGE_NAME)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The authors of ${PROJECT_NAME}") # FILL IN: a name and an address
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libtenon1)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
