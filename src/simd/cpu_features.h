// Facts about an x86 CPU that no kernel depends on. They are false on other CPUs.
#pragma once

namespace briskgemm {

bool cpu_has_avx512_bf16();
bool cpu_is_xeon_d();

}  // namespace briskgemm
