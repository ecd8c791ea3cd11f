// The notes that the writer leaves on nodes, so that the importer gets back the very same graph.
//
// They are attributes whose names begin with two underscores, which ONNX leaves to tools. So every
// other reader passes over them, and the file means the same without them.
#ifndef ONNX_FILES_NOTES_H
#define ONNX_FILES_NOTES_H

#define NOTE_PREFIX "__tenon_"

// On every node of the graph: it is in Tenon's own spelling, and is not to be rewritten.
#define NOTE_VERBATIM NOTE_PREFIX "verbatim"
// On a node that only ONNX needs. To Tenon, its output is its input.
#define NOTE_HELPER NOTE_PREFIX "helper"
// The node's name, where ONNX's cannot be that: it is repeated, or is not UTF-8.
#define NOTE_NAME NOTE_PREFIX "name"
// The name of the value that is the `length` input, which ONNX's op lacks.
#define NOTE_LENGTH NOTE_PREFIX "length"
// Followed by an attribute's name: the bits of its doubles, as ints, if floats cannot hold them.
#define NOTE_DOUBLES NOTE_PREFIX "doubles_"

// Holds the calls that ONNX has no name for. The op is the node's type alone.
#define OWN_DOMAIN "ai.tenon"

// The lowest opset that is written. In an older one, some tool has respelled the nodes.
enum { WRITTEN_OPSET = 24 };

// Where Cast and DequantizeLinear take `length`.
enum { CAST_LENGTH_SLOT = 1, DEQUANTIZE_LENGTH_SLOT = 3 };

// Before this opset, HammingWindow had these coefficients, and no attributes for them.
enum { HAMMING_OPSET = 29 };
#define OLD_HAMMING_ALPHA (25.0F / 46)
#define OLD_HAMMING_BETA (21.0F / 46)

#endif
