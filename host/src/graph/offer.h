// The host table's function for claim hooks.
#ifndef GRAPH_OFFER_H
#define GRAPH_OFFER_H

#include <tenon/abi.h>

tn_status host_claim_region(const tn_offer *offer, const uint32_t *nodes, uint32_t count,
                            uint64_t tag);

#endif
