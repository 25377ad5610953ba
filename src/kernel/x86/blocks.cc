#include "kernel/x86/blocks.h"

#include <algorithm>

#include "kernel/generator/totals.h"
#include "kernel/x86/arrange.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/multiplier.h"

namespace briskgemm::x86 {
namespace {

// A chunk is multiplied in passes over this many vectors of columns.
constexpr int kPassVectors = 2;
// From memory on Zen 5, this lead is up to 10% faster than half of it.
constexpr int kBlockLeadBytes = 8192;
constexpr u32 kLowHalfOfEachByte = 0x0f0f0f0f;

using Totals = generator::Totals<Arch>;

// Adds all chunks to the totals. It holds its registers only while it lives.
class ChunkLoop {
 public:
  ChunkLoop(Emitter& e, const Totals& totals)
      : e_(e),
        access_(e.key.access),
        format_(block_format(access_)),
        totals_(totals),
        registers_(e),
        multiplier_(e),
        sums_(registers_, totals.rows, std::min(totals.vectors, kPassVectors)),
        b_(registers_.vectors(sums_.vectors)),
        a_(registers_.vector()),
        rows_(registers_.generals(totals.rows)),
        depth_(registers_.general()),
        chunk_scale_(registers_.general()),
        header_(registers_.general()),
        codes_(registers_.general()),
        ahead_(registers_.general()) {
    if (e.free_vectors() > 0) {
      mask_ = registers_.vector();
      e.vmovups(*mask_, e.constant(kLowHalfOfEachByte));
    }
    if (format_.bits() == 4 && e.free_vectors() >= sums_.vectors) {
      both_halves_ = registers_.vectors(sums_.vectors);
    }
  }

  // The vector registers that it cannot do without.
  static int registers_needed(const Emitter& e, int rows, int vectors) {
    return (rows + 1) * std::min(vectors, kPassVectors) + (e.isa.vnni ? 1 : 2);
  }

  void emit() {
    e_.mov(codes_, at(&Workspace::a));
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, codes_, depth_);
    e_.xor_(depth_.r32(), depth_.r32());
    e_.mov(chunk_scale_, at(&KernelArgs::chunk_scales_offset));
    e_.mov(codes_, at(&Workspace::b));
    if (ahead_share(access_.fetch) > 0) e_.mov(ahead_, at(&Workspace::ahead));

    const Label done = e_.newLabel();
    const Label next_block = e_.here();
    e_.mov(header_, at(&KernelArgs::block_chunks));
    e_.mov(at(&Workspace::chunks_left), header_);
    e_.mov(header_, codes_);
    for (int line = 0; line < format_.header_bytes(); line += kLineBytes) prefetch_stream(line);
    e_.add(codes_, format_.header_bytes());

    const Label next_chunk = e_.here();
    chunk();
    e_.add(codes_, format_.chunk_bytes());
    e_.add(chunk_scale_, sizeof(ChunkScale));
    e_.add(depth_, kChunkDepth);
    e_.cmp(depth_, at(&KernelArgs::run_bytes));
    e_.jge(done);
    e_.sub(at(&Workspace::chunks_left), 1);
    e_.jz(next_block);
    e_.jmp(next_chunk);

    e_.bind(done);
    if (ahead_share(access_.fetch) > 0) e_.mov(at(&Workspace::ahead), ahead_);
  }

 private:
  enum class Codes : u8 { kWhole, kLowHalf, kHighHalf, kHighHalfTimes16 };

  void prefetch_stream(int offset) {
    if (access_.fetch != Fetch::kPrefetchedStreams) return;
    e_.prefetcht0(ptr(codes_, kBlockLeadBytes + offset));
  }

  // The tiles of a block take the next one's lines in turn.
  void prefetch_next_block() {
    const int bytes = kLineBytes * ahead_share(access_.fetch);
    if (bytes == 0) return;
    for (int line = 0; line < bytes; line += kLineBytes) e_.prefetcht1(ptr(ahead_, line));
    e_.add(ahead_, bytes);
  }

  void chunk() {
    prefetch_next_block();
    for (first_ = 0; first_ < totals_.vectors; first_ += kPassVectors) {
      const Sums sums = sums_.part(sums_.rows, 0, std::min(kPassVectors, totals_.vectors - first_));
      if (e_.isa.vnni) {
        sum_in_32_bits(sums);
      } else {
        sum_in_16_bits(sums);
      }
      add_to_totals(sums);
    }
  }

  Codes codes_of(int step) const {
    if (format_.bits() == 8) return Codes::kWhole;
    return step % 2 == 0 ? Codes::kLowHalf : Codes::kHighHalf;
  }

  void sum_in_32_bits(const Sums& sums) {
    const auto add = [&](const Vec& sum, const Vec& b) { multiplier_.add_bytes(sum, b, a_); };
    add_starts(sums, true);
    if (format_.bits() == 8 || sums.rows > 1) {
      for (int step = 0; step < kChunkSteps; ++step) multiply_step(sums, step, codes_of(step), add);
      return;
    }
    // One row has fewer sums than codes, so it is cheaper to shift those.
    Registers registers(e_);
    const Sums high_sums(registers, sums.rows, sums.vectors);
    high_sums.each([&](const Vec& sum, int, int) { e_.zero(sum); });
    for (int step = 0; step < kChunkSteps; step += 2) {
      multiply_step(sums, step, Codes::kLowHalf, add);
      multiply_step(high_sums, step + 1, Codes::kHighHalfTimes16, add);
    }
    high_sums.each([&](const Vec& high_sum, int row, int vector) {
      e_.vpsrad(high_sum, high_sum, 4);
      e_.vpaddd(sums(row, vector), sums(row, vector), high_sum);
    });
  }

  // Sixteen products of four bits and a signed byte can't overflow 16 bits. So an 8-bit code is
  // multiplied as its two halves.
  void sum_in_16_bits(const Sums& sums) {
    const auto multiply = [&](auto codes_in_step) {
      for (int step = 0; step < kChunkSteps; ++step) {
        multiply_step(sums, step, codes_in_step(step), [&](const Vec& sum, const Vec& b) {
          multiplier_.add_pairs(sum, b, a_, step == 0);
        });
      }
    };
    const auto high_sum = [&](int row, int vector) {
      return spare_vector(e_, totals_.size() + row * kPassVectors + vector);
    };
    if (format_.bits() == 8) {
      constexpr u32 kSixteenInEachWord = 0x00100010;
      multiply([](int) { return Codes::kHighHalf; });
      sums.each([&](const Vec& sum, int row, int vector) {
        e_.vpmaddwd(sum, sum, e_.constant(kSixteenInEachWord));
        e_.vmovups(high_sum(row, vector), sum);
      });
      multiply([](int) { return Codes::kLowHalf; });
    } else {
      multiply([&](int step) { return codes_of(step); });
    }
    sums.each([&](const Vec& sum, int row, int vector) {
      multiplier_.widen_pairs(sum);
      if (format_.bits() == 8) e_.vpaddd(sum, sum, high_sum(row, vector));
    });
    add_starts(sums, false);
  }

  // add(sum, b) multiplies the codes in b by `a_`.
  template <class Add>
  void multiply_step(const Sums& sums, int step, Codes codes, Add add) {
    for (int vector = 0; vector < sums.vectors; ++vector) {
      const int offset =
          step * format_.bits() / 8 * kCodeRowBytes + (first_ + vector) * e_.vector_bytes();
      const Mem from = ptr(codes_, offset);
      // Each line asks for the one ahead when it is first read, which spreads the requests out.
      const bool is_first_read = codes == Codes::kWhole || codes == Codes::kLowHalf;
      if (is_first_read && offset % kLineBytes == 0) prefetch_stream(offset);
      if (both_halves_.empty()) {
        load_codes(b_[vector], from, codes);
        continue;
      }
      if (codes == Codes::kLowHalf) e_.vmovups(both_halves_[vector], from);
      pick_half(b_[vector], both_halves_[vector], codes);
    }
    for (int row = 0; row < sums.rows; ++row) {
      e_.vbroadcastss(a_, ptr(rows_[row], depth_, 0, step * kStepDepth));
      for (int vector = 0; vector < sums.vectors; ++vector) add(sums(row, vector), b_[vector]);
    }
  }

  void load_codes(const Vec& to, const Mem& from, Codes codes) {
    if (codes == Codes::kLowHalf && mask_) {
      e_.vandps(to, *mask_, from);
      return;
    }
    e_.vmovups(to, from);
    if (codes != Codes::kWhole) pick_half(to, to, codes);
  }

  void pick_half(const Vec& to, Vec from, Codes codes) {
    if (codes == Codes::kHighHalf) {
      e_.vpsrlw(to, from, 4);
      from = to;
    }
    if (codes == Codes::kHighHalfTimes16) {
      e_.vandnps(to, *mask_, from);  // One row always has a register for the mask.
    } else if (mask_) {
      e_.vandps(to, from, *mask_);
    } else {
      e_.vandps(to, from, e_.constant(kLowHalfOfEachByte));
    }
  }

  template <class Field>
  Mem of_chunk(int row, Field ChunkScale::* field) const {
    return ptr(rows_[row], chunk_scale_, 0, offset_of(field));
  }

  // From the header: the values of a vector's columns, which take `bytes` each from `offset` on.
  Mem of_block(int vector, int offset, int bytes) const {
    return ptr(header_, offset + (first_ + vector) * e_.isa.lanes * bytes);
  }

  // Makes up for the offset of the codes, and for any zero points.
  void add_starts(const Sums& sums, bool overwrites) {
    if (format_.zero_points) {
      for (int vector = 0; vector < sums.vectors; ++vector) {
        e_.vpmovzxwd(b_[vector], of_block(vector, format_.zero_points_offset(), 2));
        e_.vpaddw(b_[vector], b_[vector], e_.constant(static_cast<u32>(format_.code_offset())));
      }
    }
    sums.each([&](const Vec& sum, int row, int vector) {
      const Mem start = of_chunk(row, &ChunkScale::start);
      if (overwrites && !format_.zero_points) {
        e_.vbroadcastss(sum, start);
        return;
      }
      if (vector == 0) e_.vbroadcastss(a_, start);
      if (!format_.zero_points) {
        e_.vpaddd(sum, sum, a_);
      } else if (overwrites) {
        e_.vpmaddwd(sum, b_[vector], a_);  // Here a start fits 16 bits.
      } else {
        multiplier_.add_words(sum, b_[vector], a_);
      }
    });
  }

  void add_to_totals(const Sums& sums) {
    for (int vector = 0; vector < sums.vectors; ++vector) {
      const Mem scales = of_block(vector, 0, format_.scale_bytes());
      if (format_.float_scales) {
        e_.vmovups(b_[vector], scales);
      } else {
        e_.vcvtph2ps(b_[vector], scales);
      }
    }
    sums.each([&](const Vec& sum, int row, int vector) {
      if (vector == 0) e_.vbroadcastss(a_, of_chunk(row, &ChunkScale::scale));
      e_.vcvtdq2ps(sum, sum);
      e_.vmulps(sum, sum, a_);
      if (totals_.in_registers) {
        e_.vfmadd231ps((*totals_.in_registers)(row, first_ + vector), sum, b_[vector]);
      } else {
        const Mem total = totals_.in_memory(e_, row, first_ + vector);
        e_.vfmadd213ps(sum, b_[vector], total);
        e_.vmovups(total, sum);
      }
    });
  }

  Emitter& e_;
  const AccessKey access_;
  const BlockFormat format_;
  const Totals& totals_;
  int first_ = 0;  // The first vector of the current pass.

  Registers registers_;
  Multiplier multiplier_;
  const Sums sums_;  // The integer sums of one pass over one chunk.
  const std::vector<Vec> b_;
  const Vec a_;
  // These save loads, if there are registers to spare.
  std::optional<Vec> mask_;
  std::vector<Vec> both_halves_;
  const std::vector<Gp> rows_;
  const Gp depth_;        // The offset of the chunk's bytes in each row.
  const Gp chunk_scale_;  // That of its ChunkScale.
  const Gp header_;
  const Gp codes_;
  const Gp ahead_;
};

}  // namespace

void emit_block_tile(Emitter& e, int rows) {
  Registers registers(e);
  const int vectors = tile_vectors(e);
  const Totals totals(e, registers, rows, vectors, ChunkLoop::registers_needed(e, rows, vectors));
  totals.begin(e, kPassVectors, [&](const TilePart& part) { emit_first_values(e, part); });
  ChunkLoop(e, totals).emit();
  totals.finish(e, kPassVectors, [&](const TilePart& part) { emit_epilogue(e, part); });
}

}  // namespace briskgemm::x86
