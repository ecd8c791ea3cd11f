// Finds the device that a backend stands for, and what it can do.
#include "device.h"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

typedef struct device_list {
  uint32_t count;
  cl_device_id ids[MAX_DEVICES];
} device_list;

// A platform that fails is one without devices.
static void add_devices(const ocl_device *device, cl_platform_id platform, bool are_gpus,
                        device_list *list) {
  cl_device_id ids[MAX_DEVICES];
  cl_uint count = 0;
  if (device->cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) !=
      CL_SUCCESS) {
    return;
  }
  for (cl_uint i = 0; i < count && i < MAX_DEVICES && list->count < MAX_DEVICES; i++) {
    cl_device_type type = 0;
    (void)device->cl.clGetDeviceInfo(ids[i], CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (((type & CL_DEVICE_TYPE_GPU) != 0) == are_gpus) {
      list->ids[list->count++] = ids[i];
    }
  }
}

// GPUs come first.
static tn_status list_all(const ocl_device *device, device_list *list) {
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  if (device->cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0) {
    return tn_fail(device, TN_UNAVAILABLE,
                   "no OpenCL driver is installed; each has a file in /etc/OpenCL/vendors");
  }
  for (int are_gpus = 1; are_gpus >= 0; are_gpus--) {
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
      add_devices(device, platforms[i], are_gpus, list);
    }
  }
  return list->count ? TN_OK : tn_fail(device, TN_UNAVAILABLE, "the OpenCL drivers have no device");
}

static tn_status list_of_context(const ocl_device *device, cl_context context, device_list *list) {
  size_t bytes = 0;
  TN_TRY(OCL_CALL(device, clGetContextInfo, context, CL_CONTEXT_DEVICES, sizeof list->ids,
                  list->ids, &bytes));
  list->count = (uint32_t)(bytes / sizeof(cl_device_id));
  return TN_OK;
}

static tn_status read_natives(const tn_backend_start_call *start, cl_context *out_context,
                              cl_device_id *out_id) {
  for (uint64_t i = 0; i < start->native_count; i++) {
    const tn_native *native = start->natives[i];
    if (strcmp(native->kind, TN_CL_CONTEXT) == 0) {
      *out_context = native->handle;
    } else if (strcmp(native->kind, TN_CL_DEVICE) == 0) {
      *out_id = native->handle;
    } else {
      return tn_invalid(start,
                        "it takes a " TN_CL_CONTEXT " and a " TN_CL_DEVICE
                        ", but no '%s'; a queue goes to tn_context_bind_stream",
                        native->kind);
    }
  }
  return TN_OK;
}

// The application's device is the only one; its context narrows the list.
static tn_status choose(ocl_device *device, uint32_t index, cl_context context,
                        cl_device_id given) {
  device_list list = {.count = 1, .ids = {given}};
  if (context || !given) {
    list.count = 0;
    TN_TRY(context ? list_of_context(device, context, &list) : list_all(device, &list));
  }
  uint32_t fitting = 0;
  for (uint32_t i = 0; i < list.count; i++) {
    if ((!given || list.ids[i] == given) && fitting++ == index) {
      device->id = list.ids[i];
      return TN_OK;
    }
  }
  if (fitting == 0) {
    return tn_invalid(device, "the application's device is not one of its context's");
  }
  return tn_fail(device, TN_UNAVAILABLE, "there is no device %u: the number of devices is %u",
                 index, fitting);
}

#define DEVICE_INFO(property, variable)                                                            \
  TN_TRY(OCL_INFO(device, clGetDeviceInfo, device->id, property, variable))

static tn_status read_identity(ocl_device *device) {
  char driver[256] = "";
  char version[256] = "";
  cl_device_fp_config singles = 0;
  DEVICE_INFO(CL_DEVICE_NAME, device->name);
  DEVICE_INFO(CL_DRIVER_VERSION, driver);
  DEVICE_INFO(CL_DEVICE_VERSION, version);
  DEVICE_INFO(CL_DEVICE_SINGLE_FP_CONFIG, singles);
  if (strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0) {
    return tn_fail(device, TN_UNAVAILABLE, "%s has %s, and 1.2 is needed", device->name, version);
  }
  device->major_version = version[strlen("OpenCL ")] - '0';
  // Without that, a / b may be a * (1 / b), and the floor of that can be off by one.
  device->options = singles & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                        ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                        : "-w";
  (void)snprintf(device->identity, sizeof device->identity, "%s\n%s\n%s\n%s", device->name, driver,
                 version, device->options);
  return TN_OK;
}

static tn_status read_limits(ocl_device *device) {
  size_t group_size = 0;
  size_t sides[16] = {0};
  cl_bool has_images = CL_FALSE;
  cl_device_fp_config doubles = 0;
  int64_t wanted[3] = {0};
  DEVICE_INFO(CL_DEVICE_MAX_COMPUTE_UNITS, device->gpu.cores);
  DEVICE_INFO(CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->max_allocation);
  DEVICE_INFO(CL_DEVICE_LOCAL_MEM_SIZE, device->local_bytes);
  DEVICE_INFO(CL_DEVICE_GLOBAL_MEM_SIZE, device->capacity);
  DEVICE_INFO(CL_DEVICE_MAX_WORK_GROUP_SIZE, group_size);
  DEVICE_INFO(CL_DEVICE_MAX_WORK_ITEM_SIZES, sides);
  DEVICE_INFO(CL_DEVICE_IMAGE_SUPPORT, has_images);
  (void)OCL_INFO(device, clGetDeviceInfo, device->id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".float64", &wanted[0]));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".images", &wanted[1]));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".work_group_size", &wanted[2]));
  device->gpu.float64 = doubles != 0 && wanted[0];
  device->has_images = has_images && wanted[1];
  device->group_size = (uint32_t)tn_min(tn_min((int64_t)group_size, (int64_t)sides[0]), wanted[2]);
  return TN_OK;
}

static bool lists(const char *words, const char *word) {
  const size_t length = strlen(word);
  const char *found = strstr(words, word);
  while (found && found[length] != ' ' && found[length] != '\0') {
    found = strstr(found + length, word);
  }
  return found != NULL;
}

static tn_status read_extensions(ocl_device *device) {
  cl_platform_id platform = NULL;
  size_t size = 0;
  int64_t sub_groups = 0;
  int64_t replays = 0;
  DEVICE_INFO(CL_DEVICE_PLATFORM, platform);
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".sub_groups", &sub_groups));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".replay", &replays));
  TN_TRY(OCL_CALL(device, clGetDeviceInfo, device->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size));
  char *names = tn_calloc(device->host, size + 1, 1);
  if (!names) {
    return tn_out_of_memory(device);
  }
  const tn_status status =
      OCL_CALL(device, clGetDeviceInfo, device->id, CL_DEVICE_EXTENSIONS, size, names, NULL);
  device->gpu.sub_groups =
      sub_groups && device->major_version >= 2 && lists(names, "cl_khr_subgroups");
  device->gpu.recorder = replays ? ocl_find_recorder(device, platform) : NULL;
  tn_free(device->host, names);
  return status;
}

static tn_status create_context(ocl_device *device) {
  cl_platform_id platform = NULL;
  cl_int result = CL_SUCCESS;
  DEVICE_INFO(CL_DEVICE_PLATFORM, platform);
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                              0};
  device->context = device->cl.clCreateContext(properties, 1, &device->id, NULL, NULL, &result);
  return ocl_check(device->host, "clCreateContext", result);
}

tn_status ocl_discover(ocl_device *device, const tn_backend_start_call *start) {
  cl_device_id given = NULL;
  TN_TRY(read_natives(start, &device->context, &given));
  TN_TRY(choose(device, start->device, device->context, given));
  TN_TRY(read_identity(device));
  TN_TRY(read_limits(device));
  TN_TRY(read_extensions(device));
  return device->context ? OCL_CALL(device, clRetainContext, device->context)
                         : create_context(device);
}
