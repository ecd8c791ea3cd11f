// Text that would steer a terminal, or break JSON, XML, Graphviz or printf, if it got through.
#ifndef TESTS_CLI_UNRULY_H
#define TESTS_CLI_UNRULY_H

// An escape sequence, DEL, C1's CSI, two bidirectional marks, U+FFFE and U+FFFF.
#define UNRULY_CHARACTERS "<\x1b[2J\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\x8f\xef\xbf\xbe\xef\xbf\xbf"
// A stray byte, an overlong form, a surrogate, and a character that is cut short.
#define UNRULY_BYTES "\xff\xc0\x80\xed\xa0\x80\xe2\x82"
// It must come out as it is.
#define UNRULY_PLAIN "]]>&#27;%s%n\xc3\xa9"

// The assembler, which writes a plugin's note, takes no quote, backslash or line break.
#define UNRULY_WORD UNRULY_CHARACTERS UNRULY_BYTES UNRULY_PLAIN
#define UNRULY UNRULY_WORD "\"\r\nforged\\"

#endif
