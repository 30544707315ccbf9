package passthrough

// The compiler is pinned so that the committed object can be checked byte for byte.
//go:generate go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -tags linux -type limit -type layout -type transport -type tracking -type counter -type hashed -type placing -type way -type table -type notice -type subject -type tally bpf bpf/balancer.c -- -mcpu=v3 -fno-strict-aliasing -Wall -Wextra -Werror -idirafter /usr/include/x86_64-linux-gnu -idirafter /usr/include/aarch64-linux-gnu
