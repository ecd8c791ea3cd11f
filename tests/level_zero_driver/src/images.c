// Two-dimensional images, which copy commands can read and write.
#include "driver.h"

static const uint8_t pixel_sizes[] = {
    [ZE_IMAGE_FORMAT_LAYOUT_8] = 1,           [ZE_IMAGE_FORMAT_LAYOUT_16] = 2,
    [ZE_IMAGE_FORMAT_LAYOUT_32] = 4,          [ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8] = 4,
    [ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16] = 8, [ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32] = 16};

static ze_result_t create(ze_context_handle_t context, device *owner, const ze_image_desc_t *desc,
                          ze_image_handle_t *out_image) {
  LOCKED;
  check_type(desc, ZE_STRUCTURE_TYPE_IMAGE_DESC);
  if (!owner->full || desc->type != ZE_IMAGE_TYPE_2D || desc->pNext) {
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  const size_t layout = desc->format.layout;
  if (layout >= sizeof pixel_sizes || !pixel_sizes[layout]) {
    return ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
  }
  memory *image = memory_create(OBJECT_IMAGE, context, owner, ZE_MEMORY_TYPE_DEVICE,
                                desc->width * desc->height * pixel_sizes[layout], -1);
  if (!image) {
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  image->width = desc->width;
  image->height = desc->height;
  image->pixel_size = pixel_sizes[layout];
  *out_image = (ze_image_handle_t)image;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy(ze_image_handle_t image) {
  LOCKED;
  memory_destroy(object_check(image, OBJECT_IMAGE));
  return ZE_RESULT_SUCCESS;
}

TABLE(Image, image, .pfnCreate = create, .pfnDestroy = destroy)
