# The plugin helpers, and the CMake functions that go with them.
add_library(tenon_sdk INTERFACE)
add_library(Tenon::sdk ALIAS tenon_sdk)
target_include_directories(tenon_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tenon_sdk INTERFACE tenon_abi)
set_target_properties(tenon_sdk PROPERTIES
  EXPORT_NAME sdk
  EXPORT_PROPERTIES TENON_PLUGIN_INSTALL_DIR
  TENON_PLUGIN_INSTALL_DIR ${TENON_PLUGIN_INSTALL_DIR}
  TENON_VERSION_SCRIPT ${PROJECT_SOURCE_DIR}/abi/plugin.map)
install(TARGETS tenon_sdk EXPORT Tenon)
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT sdk)

include(cmake/TenonPlugin.cmake)
