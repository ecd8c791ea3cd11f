# The soak. CI makes only a few turns of it; tests/soak/run makes a million replacements.
add_executable(soak soak.c)
target_link_libraries(soak PRIVATE Tenon::tenon Threads::Threads)

set(builds hot_1 hot_2 tls_1 tls_2)
list(TRANSFORM builds PREPEND fixture_ OUTPUT_VARIABLE fixtures)
add_dependencies(soak ${fixtures} tenon_plugin_reference tenon_worker)
list(TRANSFORM fixtures REPLACE ".+" "$<TARGET_FILE:\\0>")
list(PREPEND fixtures $<TARGET_FILE:tenon_plugin_reference>)

add_test(NAME soak COMMAND soak 3000 ${fixtures})
set_tests_properties(soak PROPERTIES LABELS threads TIMEOUT 600)
tenon_watch_threads(soak threads)
add_custom_target(long_soak USES_TERMINAL COMMAND soak 1000000 ${fixtures})
