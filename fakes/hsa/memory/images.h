// The image extension, on which HIP builds arrays and textures. Every image has a linear layout.
// Sampling is not implemented, because kernels do not execute.
#pragma once

#include "abi/hsa_extensions.h"
#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {

extern const hsa::ImageTable kImageTable;

// If `attribute` belongs to the image extension, writes it to `value` and returns true.
bool WriteImageLimit(const Agent& agent, hsa::AgentInfo attribute, void* value);

// The source or destination of an image copy.
struct Surface {
  char* start = nullptr;
  Pitches pitches;
  size_t texel_size = 0;  // in bytes
};

// Returns the surface of `image` starting at `origin`. Its `start` is null if the image is unknown.
Surface GetImageSurface(hsa::Image image, const hsa::Dim3& origin);

// The result fails IsInBounds if either surface is null or their texel sizes differ.
TransferDescriptor MakeSurfaceCopy(const Surface& destination, const Surface& source,
                                   const hsa::Dim3& range);

}  // namespace quotarig::fake_hsa
