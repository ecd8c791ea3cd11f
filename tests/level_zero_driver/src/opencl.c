// Runs kernels on the CPU through OpenCL: on PoCL, or on Oclgrind when the process is under that.
#include "driver.h"

#define CL_TARGET_OPENCL_VERSION 210
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS // Oclgrind has no newer ones
#include <CL/cl.h>
#include <glob.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_device_id processor;
static cl_context context;
static cl_command_queue commands;
static bool simulated;

static void check(cl_int status, const char *action) {
  if (status != CL_SUCCESS) {
    fault("OpenCL fails to %s, with error %d", action, status);
  }
}

static void start(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  (void)clGetPlatformIDs(16, platforms, &count);
  for (cl_uint i = 0; i < count && i < 16 && !processor; i++) {
    char name[256] = "";
    (void)clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    simulated = strcmp(name, "Oclgrind") == 0;
    if (simulated || strcmp(name, "Portable Computing Language") == 0) {
      (void)clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &processor, NULL);
    }
  }
  if (!processor) {
    fault("PoCL has no CPU device: install pocl-opencl-icd, and check POCL_CACHE_DIR");
  }
  cl_int status = CL_SUCCESS;
  context = clCreateContext(NULL, 1, &processor, NULL, NULL, &status);
  check(status, "make a context");
  commands = clCreateCommandQueue(context, processor, 0, &status);
  check(status, "make a queue");
}

// Closes the file.
static char *read_whole(FILE *file, size_t *out_size) {
  char *contents = NULL;
  if (file && fseek(file, 0, SEEK_END) == 0 && ftell(file) > 0) {
    const size_t size = (size_t)ftell(file);
    contents = resized(NULL, size);
    rewind(file);
    *out_size = fread(contents, 1, size, file);
  }
  if (file) {
    (void)fclose(file);
  }
  return contents;
}

void *opencl_translate(const void *spirv, size_t size, size_t *out_size) {
  const int input = memfd_create("spirv", MFD_CLOEXEC);
  const int output = memfd_create("bitcode", MFD_CLOEXEC);
  if (input < 0 || output < 0 || pwrite(input, spirv, size, 0) != (ssize_t)size) {
    fault("cannot make a temporary file");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  char *const arguments[] = {LLVM_SPIRV,
                             "-r",
                             "--spirv-target-env=CL1.2",
                             "--preserve-ocl-kernel-arg-type-metadata-through-string",
                             "/dev/stdin",
                             "-o",
                             "-",
                             NULL};
  // No environment: what is preloaded into this process may not suit the translator.
  char *const environment[] = {NULL};
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, LLVM_SPIRV, &actions, NULL, arguments, environment) != 0) {
    fault("cannot run " LLVM_SPIRV);
  }
  posix_spawn_file_actions_destroy(&actions);
  (void)waitpid(child, &status, 0);
  close(input);
  if (status != 0) {
    close(output);
    return NULL;
  }
  return read_whole(fdopen(output, "rb"), out_size);
}

// Oclgrind's LLVM is older than the translator's, so it gets source: NAME.cl, from beside the
// NAME.spv that has this SPIR-V, among the files that ZE_TEST_SOURCES matches.
static cl_program program_from_source(const void *spirv, size_t size, char **out_path,
                                      cl_int *out_status) {
  const char *pattern = getenv("ZE_TEST_SOURCES");
  glob_t found = {0};
  char *source = NULL;
  size_t length = 0;
  (void)glob(pattern ? pattern : "", 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc && !source; i++) {
    char *path = found.gl_pathv[i];
    char *candidate = read_whole(fopen(path, "rb"), &length);
    if (candidate && length == size && memcmp(candidate, spirv, size) == 0) {
      memcpy(path + strlen(path) - strlen("spv"), "cl", sizeof "cl");
      source = read_whole(fopen(path, "rb"), &length);
      *out_path = strdup(path);
    }
    free(candidate);
  }
  globfree(&found);
  if (!source) {
    fault("Oclgrind needs a module's source, and ZE_TEST_SOURCES does not lead to it");
  }
  cl_program program =
      clCreateProgramWithSource(context, 1, (const char **)&source, &length, out_status);
  free(source);
  return program;
}

// PoCL took SPIR bitcode at first. Later versions take SPIR-V instead.
static bool takes_bitcode(void) {
  char extensions[4096] = "";
  check(clGetDeviceInfo(processor, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL),
        "list its extensions");
  const char *found = strstr(extensions, "cl_khr_spir");
  return found && found[strlen("cl_khr_spir")] != 'v';
}

static cl_program build(const void *spirv, size_t spirv_size, const void *bitcode,
                        size_t bitcode_size, char **out_source) {
  cl_int status = CL_SUCCESS;
  cl_program program = NULL;
  const char *options = "-cl-std=CL1.2 -cl-kernel-arg-info";
  if (simulated) {
    program = program_from_source(spirv, spirv_size, out_source, &status);
  } else if (takes_bitcode()) {
    program = clCreateProgramWithBinary(context, 1, &processor, &bitcode_size,
                                        (const unsigned char **)&bitcode, NULL, &status);
    options = "-x spir -spir-std=1.2 -cl-kernel-arg-info";
  } else {
    program = clCreateProgramWithIL(context, spirv, spirv_size, &status);
  }
  check(status, "take a module");
  if (clBuildProgram(program, 1, &processor, options, NULL, NULL) != CL_SUCCESS) {
    static char log[65536];
    (void)clGetProgramBuildInfo(program, processor, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fault("OpenCL cannot build a module: %s", log);
  }
  return program;
}

// A plugin may build its module in every `prepare`. PoCL is slow at that, and its memory grows over
// the first hundred builds, which looks like a leak. So a program is built once, and kept for good.
typedef struct kept_program {
  struct kept_program *next;
  cl_program program;
  size_t size;
  char spirv[];
} kept_program;

void *opencl_build(const void *spirv, size_t spirv_size, const void *bitcode, size_t bitcode_size,
                   char **out_source) {
  static kept_program *all;
  if (!context) {
    start();
  }
  if (simulated) {
    return build(spirv, spirv_size, bitcode, bitcode_size, out_source);
  }
  kept_program *kept = all;
  while (kept && (kept->size != spirv_size || memcmp(kept->spirv, spirv, spirv_size) != 0)) {
    kept = kept->next;
  }
  if (!kept) {
    kept = resized(NULL, sizeof *kept + spirv_size);
    *kept = (kept_program){all, build(spirv, spirv_size, bitcode, bitcode_size, out_source),
                           spirv_size};
    memcpy(kept->spirv, spirv, spirv_size);
    all = kept;
  }
  check(clRetainProgram(kept->program), "keep a module");
  return kept->program;
}

void opencl_release_program(void *program) {
  clReleaseProgram(program);
}

// The translator leaves each kernel's qualifiers in the SPIR-V, with a comma after each argument's.
// OpenCL cannot be asked, since PoCL drops them when it does the translating.
static const char *find_qualifiers(const void *spirv, size_t size, const char *name) {
  char title[256];
  (void)snprintf(title, sizeof title, "kernel_arg_type_qual.%s.", name);
  const size_t length = strlen(title);
  const char *found = memmem(spirv, size, title, length);
  return found ? found + length : "";
}

// Moves on to the next argument's.
static bool take_const(const char **qualifiers) {
  const size_t length = strcspn(*qualifiers, ",");
  const bool is_const = memmem(*qualifiers, length, "const", strlen("const")) != NULL;
  *qualifiers += length + ((*qualifiers)[length] == ',');
  return is_const;
}

static argument_kind kind_of(cl_kernel compiled, cl_uint index, bool is_const) {
  cl_kernel_arg_address_qualifier space = 0;
  check(clGetKernelArgInfo(compiled, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                           NULL),
        "describe an argument");
  if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE || space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
    return space == CL_KERNEL_ARG_ADDRESS_LOCAL ? LOCAL : BY_VALUE;
  }
  return is_const ? READS : WRITES;
}

ze_result_t opencl_create_kernel(void *program, const void *spirv, size_t spirv_size,
                                 kernel *created) {
  cl_kernel compiled = clCreateKernel(program, created->name, NULL);
  if (!compiled) {
    return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  }
  cl_uint count = 0;
  cl_ulong local_size = 0;
  check(clGetKernelInfo(compiled, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL) |
            clGetKernelWorkGroupInfo(compiled, processor, CL_KERNEL_LOCAL_MEM_SIZE,
                                     sizeof local_size, &local_size, NULL),
        "describe a kernel");
  if (count > MAX_ARGUMENTS || local_size > LOCAL_MEMORY) {
    fault("%s has too many arguments, or too much local memory", created->name);
  }
  const char *qualifiers = find_qualifiers(spirv, spirv_size, created->name);
  for (cl_uint i = 0; i < count; i++) {
    created->arguments[i].kind = kind_of(compiled, i, take_const(&qualifiers));
  }
  created->argument_count = count;
  created->compiled = compiled;
  return ZE_RESULT_SUCCESS;
}

void opencl_release_kernel(kernel *released) {
  clReleaseKernel(released->compiled);
}

// A buffer over the memory itself, from the pointer to its allocation's end.
static cl_mem buffer_at(const argument *passed) {
  const place *where = &passed->target;
  const size_t size = (size_t)(where->memory->bytes + where->memory->size - where->bytes);
  const cl_mem_flags access = passed->kind == READS ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
  cl_int status = CL_SUCCESS;
  cl_mem buffer =
      clCreateBuffer(context, access | CL_MEM_USE_HOST_PTR, size, where->bytes, &status);
  check(status, "wrap memory");
  return buffer;
}

void opencl_run(const kernel *launch, const size_t *groups) {
  if (launch->source) {
    (void)fprintf(stderr, "level_zero_driver: simulating %s %s\n", launch->source, launch->name);
  }
  cl_mem buffers[MAX_ARGUMENTS] = {0};
  for (cl_uint i = 0; i < launch->argument_count; i++) {
    const argument *passed = &launch->arguments[i];
    const void *value = passed->kind == LOCAL ? NULL : passed->value;
    if (passed->target.memory) {
      buffers[i] = buffer_at(passed);
      value = &buffers[i];
    }
    check(clSetKernelArg(launch->compiled, i, passed->size, value), "set an argument");
  }
  const size_t *group = launch->group;
  const size_t items[] = {groups[0] * group[0], groups[1] * group[1], groups[2] * group[2]};
  check(clEnqueueNDRangeKernel(commands, launch->compiled, 3, NULL, items, group, 0, NULL, NULL),
        "launch a kernel");
  check(clFinish(commands), "run a kernel");
  for (cl_uint i = 0; i < launch->argument_count; i++) {
    if (buffers[i]) {
      clReleaseMemObject(buffers[i]);
    }
  }
}
