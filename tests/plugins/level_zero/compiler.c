// Stands for the file of Intel's compiler.
const int compiler_version = 1;
