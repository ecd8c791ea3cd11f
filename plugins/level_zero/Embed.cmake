# A script: writes OUTPUT, a C file whose lz_embedded holds FOLDER/NAME.spv for each of NAMES.
set(arrays "")
set(entries "")
foreach(name IN LISTS NAMES)
  file(READ ${FOLDER}/${name}.spv digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND arrays "static const _Alignas(4) unsigned char ${name}[] = {${bytes}};\n")
  string(APPEND entries "    {\"${name}\", ${name}, sizeof ${name}},\n")
endforeach()
file(WRITE ${OUTPUT}
  "#include \"modules.h\"\n${arrays}const lz_spirv lz_embedded[] = {\n${entries}    {0}};\n")
