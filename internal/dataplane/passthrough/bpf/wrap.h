// Sending a packet through a tunnel, whole or in fragments.
#pragma once

#include "verdict.h"

// A packet on its way to an agent. Its Ethernet header is already that of the tunnel.
struct parcel {
	struct tunnel_key key;
	struct tunnel_inner inner;
	__u32 length;
	__u16 frontend;
	__u16 backend, second;
	__u16 hop;
	__be16 port;
	__u8 key_slot;
	bool ipv6;
};

// The outer headers. Those of IPv4 end where those of IPv6 do.
struct envelope {
	union {
		struct ipv6 ipv6;
		struct {
			__u32 unused[5];
			struct ipv4 ipv4;
		};
	};
	struct udp udp;
	struct tunnel tunnel;
	struct tunnel_pods pods; // not always sent
} __attribute__((aligned(8)));

enum {
	ENVELOPE6 = sizeof(struct envelope) - sizeof(struct tunnel_pods),
	ENVELOPE4 = ENVELOPE6 - sizeof(struct ipv6) + sizeof(struct ipv4),
};

INLINE void copy_address(__be32 *to, const __be32 *from)
{
	to[0] = from[0], to[1] = from[1], to[2] = from[2], to[3] = from[3];
}

INLINE __u32 pods_size(bool to_pods)
{
	return to_pods ? sizeof(struct tunnel_pods) : 0;
}

INLINE __u32 envelope_size(enum way way, bool to_pods)
{
	return (way == WAY_TUNNEL6 ? ENVELOPE6 : ENVELOPE4) + pods_size(to_pods);
}

// Returns the backend that it names, or 0.
INLINE __u32 name_second(__u32 index, const struct hop *first, struct tunnel *header)
{
	const struct backend *second = unlikely(index) ? element(&backends, index) : NULL;
	const struct hop *hop = second ? element(&hops, second->hop) : NULL;

	if (!hop || hop->way != first->way || hop->to_pods != first->to_pods)
		return 0;
	copy_address(header->second, hop->to);
	header->second_port = second->port;
	return index;
}

INLINE void name_pod(__u32 backend, __be32 *address)
{
	const struct pod *pod = element(&pods, backend);

	if (pod)
		copy_address(address, pod->address);
	else
		address[0] = address[1] = address[2] = address[3] = 0;
}

// Writes what the agent is to do, which is the same for every fragment.
INLINE void label(const struct parcel *parcel, const struct hop *hop, bool to_pods, struct envelope *out)
{
	out->tunnel = (struct tunnel){TUNNEL_VERSION, parcel->ipv6 ? TUNNEL_INNER_IPV6 : 0, parcel->key_slot, .port = parcel->port};
	__u32 second = name_second(parcel->second, hop, &out->tunnel);

	if (unlikely(to_pods)) {
		out->tunnel.flags |= TUNNEL_FOR_POD;
		name_pod(parcel->backend, out->pods.first);
		name_pod(second, out->pods.second);
	}
}

// Completes an envelope that has its label.
INLINE void seal(const struct parcel *parcel, const struct hop *hop, bool to_pods, struct envelope *out)
{
	// Over 64 KiB, the kernel takes 0 for a length, and sets the real ones as it cuts the packet up.
	__u32 length = parcel->length + sizeof(struct udp) + sizeof(struct tunnel) + pods_size(to_pods);
	bool huge = length + sizeof(struct ipv4) > 0xffff;
	__u64 tag = tunnel_tag(&parcel->key, &out->tunnel, to_pods ? &out->pods : NULL, &parcel->inner, parcel->ipv6);

	out->tunnel.tag[0] = tag, out->tunnel.tag[1] = tag >> 32;
	// The tag is the same for a whole flow, so routers and receive queues can spread flows by this port.
	out->udp = (struct udp){tag | bpf_htons(0xc000), bpf_htons(TUNNEL_PORT), huge ? 0 : bpf_htons(length), 0};
	if (hop->way == WAY_TUNNEL6) {
		out->ipv6 = (struct ipv6){6 << 4, .payload_length = out->udp.length, PROTOCOL_UDP, OWN_TTL};
		copy_address(out->ipv6.source, hop->from);
		copy_address(out->ipv6.destination, hop->to);
		return;
	}
	// An agent sees packets before the kernel has joined their fragments.
	out->ipv4 = (struct ipv4){0x45, .total_length = huge ? 0 : bpf_htons(length + sizeof(struct ipv4)),
				  .fragment = bpf_htons(IPV4_DONT_FRAGMENT), OWN_TTL, PROTOCOL_UDP,
				  .source = hop->from[0], hop->to[0]};
	set_checksum(&out->ipv4);
}

INLINE int store_envelope(struct __sk_buff *skb, const struct envelope *envelope, enum way way, bool to_pods)
{
	if (way == WAY_TUNNEL6)
		return bpf_skb_store_bytes(skb, sizeof(struct ethernet), &envelope->ipv6, ENVELOPE6 + pods_size(to_pods), BPF_F_RECOMPUTE_CSUM);
	return bpf_skb_store_bytes(skb, sizeof(struct ethernet), (void *)envelope + ENVELOPE6 - ENVELOPE4,
				   ENVELOPE4 + pods_size(to_pods), BPF_F_RECOMPUTE_CSUM);
}

INLINE __u64 direction(const struct hop *hop)
{
	return hop->local ? BPF_F_INGRESS : 0;
}

SEPARATE int wrap_skb(struct __sk_buff *skb, const struct parcel *parcel)
{
	const struct hop *hop = parcel ? element(&hops, parcel->hop) : NULL;
	__u64 flags = BPF_F_ADJ_ROOM_FIXED_GSO | BPF_F_ADJ_ROOM_ENCAP_L4_UDP | BPF_F_ADJ_ROOM_NO_CSUM_RESET;
	struct envelope *envelope = element(&scratch, 0); // the stack is nearly full

	if (unlikely(!hop || !envelope))
		return TC_DROP;
	enum way way = hop->way;
	bool to_pods = hop->to_pods;

	label(parcel, hop, to_pods, envelope);
	seal(parcel, hop, to_pods, envelope);
	flags |= way == WAY_TUNNEL6 ? BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 : BPF_F_ADJ_ROOM_ENCAP_L3_IPV4;
	if (unlikely(bpf_skb_adjust_room(skb, envelope_size(way, to_pods), BPF_ADJ_ROOM_MAC, flags) ||
		     store_envelope(skb, envelope, way, to_pods)))
		return TC_DROP;
	return bpf_redirect(hop->interface, direction(hop));
}

INLINE bool prepend(struct xdp_md *xdp, const __u32 *headers, const int size)
{
	if (unlikely(bpf_xdp_adjust_head(xdp, -size)))
		return false;
	struct ethernet *ethernet = (void *)(long)xdp->data;
	__u32 *outer = (void *)(ethernet + 1);

	if (unlikely((void *)outer + size > (void *)(long)xdp->data_end))
		return false;
	*ethernet = *(struct ethernet *)((void *)ethernet + size);
#pragma unroll
	for (int i = 0; i < size / 4; i++)
		outer[i] = headers[i];
	return true;
}

INLINE bool prepend_envelope(struct xdp_md *xdp, const struct parcel *parcel, const struct hop *hop, const bool to_pods,
			     struct envelope *envelope)
{
	label(parcel, hop, to_pods, envelope);
	seal(parcel, hop, to_pods, envelope);
	barrier();
	if (hop->way == WAY_TUNNEL6)
		return prepend(xdp, (void *)envelope, envelope_size(WAY_TUNNEL6, to_pods));
	return prepend(xdp, (void *)envelope + ENVELOPE6 - ENVELOPE4, envelope_size(WAY_TUNNEL4, to_pods));
}

SEPARATE int prepend_for_pod(struct xdp_md *xdp, const struct parcel *parcel)
{
	const struct hop *hop = parcel ? element(&hops, parcel->hop) : NULL;
	struct envelope *envelope = element(&scratch, 0);

	return hop && envelope && prepend_envelope(xdp, parcel, hop, true, envelope);
}

INLINE bool wrap_xdp(struct xdp_md *xdp, const struct parcel *parcel, const struct hop *hop)
{
	struct envelope envelope;

	return unlikely(hop->to_pods) ? prepend_for_pod(xdp, parcel) : prepend_envelope(xdp, parcel, hop, false, &envelope);
}

// An IPv4 packet that is being cut up. Its content is in the scratch memory.
struct whole {
	struct ipv4 ip;
	__u32 size, piece;
};

// Sends the fragment that starts at an offset, as a copy of the frame.
SEPARATE int send_fragment(struct __sk_buff *skb, struct parcel *parcel, const struct whole *whole, __u32 offset)
{
	const struct hop *hop = parcel ? element(&hops, parcel->hop) : NULL;
	void *content = element(&scratch, 0);

	if (!hop || !content || !whole)
		return -1;
	struct envelope *envelope = content + SCRATCH_SIZE;
	__u64 size = whole->size - offset;
	struct ipv4 ip = whole->ip;

	ip.fragment = bpf_htons(bpf_ntohs(ip.fragment) + offset / 8);
	if (size > whole->piece)
		size = whole->piece, ip.fragment |= bpf_htons(IPV4_MORE_FRAGMENTS);
	barrier_var(size);
	if (size < 1 || size > SCRATCH_SIZE)
		return -1;
	content += offset % SCRATCH_SIZE;
	parcel->length = sizeof(ip) + size;
	parcel->inner.start = *(__be32 *)content;
	ip.total_length = bpf_htons(parcel->length);
	set_checksum(&ip);
	enum way way = hop->way;
	bool to_pods = hop->to_pods;
	__u32 at = sizeof(struct ethernet) + envelope_size(way, to_pods);

	if (bpf_skb_change_tail(skb, at + parcel->length, 0) ||
	    bpf_skb_store_bytes(skb, at, &ip, sizeof(ip), BPF_F_RECOMPUTE_CSUM) ||
	    bpf_skb_store_bytes(skb, at + sizeof(ip), content, size, BPF_F_RECOMPUTE_CSUM))
		return -1;
	seal(parcel, hop, to_pods, envelope);
	return store_envelope(skb, envelope, way, to_pods) || bpf_clone_redirect(skb, hop->interface, direction(hop));
}

SEPARATE int label_fragments(const struct parcel *parcel)
{
	const struct hop *hop = parcel ? element(&hops, parcel->hop) : NULL;
	void *content = element(&scratch, 0);

	if (!hop || !content)
		return -1;
	label(parcel, hop, hop->to_pods, content + SCRATCH_SIZE);
	return 0;
}

enum { MAX_FRAGMENTS = 16, SHORTEST_FRAGMENT = 8 };

// A sender on the same machine may have left a datagram's checksum for a device
// to finish. That device will now take the tunnel's UDP header for the datagram's.
INLINE void forgo_unfinished_checksum(const struct ipv4 *ip, struct udp *udp)
{
	__u16 unfinished = ~fold((__u64)ip->source + ip->destination + bpf_htons(PROTOCOL_UDP) + udp->length);

	if (ip->protocol == PROTOCOL_UDP && !ip->fragment && udp->checksum == unfinished)
		udp->checksum = 0;
}

// Cuts up an IPv4 packet without options, as a router would (RFC 791 section 3.2).
// Returns COUNT_PACKETS, or else why it could not. The frame is spent either way.
SEPARATE int wrap_in_fragments(struct __sk_buff *skb, struct parcel *parcel)
{
	const struct hop *hop = parcel ? element(&hops, parcel->hop) : NULL;
	void *content = element(&scratch, 0);
	struct whole whole;

	if (!hop || !content)
		return DROP_NO_ROOM;
	__u64 size = parcel->length - sizeof(whole.ip);

	whole.size = size;
	// One step shorter, so that the last fragment can always be a whole step long.
	whole.piece = (hop->room - sizeof(whole.ip) - SHORTEST_FRAGMENT) & ~7;
	barrier_var(size);
	if (size < 1 || size > SCRATCH_SIZE || size > MAX_FRAGMENTS * whole.piece)
		return DROP_TOO_BIG;
	int failed = bpf_skb_load_bytes(skb, sizeof(struct ethernet), &whole.ip, sizeof(whole.ip)) ||
		     bpf_skb_load_bytes(skb, sizeof(struct ethernet) + sizeof(whole.ip), content, size) ||
		     (hop->way == WAY_TUNNEL6 && bpf_skb_change_proto(skb, bpf_htons(ETHERTYPE_IPV6), 0)) ||
		     label_fragments(parcel);

	if (!failed)
		forgo_unfinished_checksum(&whole.ip, content);
#pragma nounroll
	for (__u32 i = 0, offset = 0; i < MAX_FRAGMENTS && offset < whole.size && !failed; i++, offset += whole.piece) {
		if (whole.size - offset < whole.piece + SHORTEST_FRAGMENT)
			whole.piece += SHORTEST_FRAGMENT;
		failed = send_fragment(skb, parcel, &whole, offset);
	}
	return failed ? DROP_NO_ROOM : COUNT_PACKETS;
}
