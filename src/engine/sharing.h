// What decides a thread id's share. It is the one part of planning that asks no back end: the ids
// of one call may run on different targets, and must still cut the work in the same places.
#pragma once

#include "base/partition.h"

namespace briskgemm {

// What a thread pays to bring in a row of A, in panels' worth of multiplying it. These only rank
// the ways to cut; balance_bench shows how even the shares come out.
inline constexpr float kRowCostInPlace = 0.5F;
inline constexpr float kRowCostCopied = 1.5F;
// Groups gain nothing from a cut between columns, and their tiles get narrow.
inline constexpr float kRowCostOfGroups = 4;

// What one more border region of a convolution costs each thread: a trip through each tap's
// weights, in pixels' worth of multiplying by them, and setting up, in products.
inline constexpr double kRegionTripPixels = 3;
inline constexpr double kRegionSetupProducts = 200'000;
// A pass with so few columns and such long runs also gains from reading its input in place. On
// Zen 5, a padded 1x1 layer from 256 channels to 1 takes 11 ps to copy each byte.
inline constexpr int kMostThinColumns = 4;
inline constexpr int kLeastThinRunBytes = 64;
inline constexpr double kCopiedByteProducts = 4;

// Below these, Winograd's algorithm gains little or nothing on any target.
inline constexpr double kFewestWinogradProducts = 400'000;  // For each thread.
inline constexpr i64 kFewestWinogradPixels = 25;
inline constexpr i64 kFewestWinogradChannels = 8;
// It shares out whole lines. To keep the shares even, each further thread needs this many lines
// times panels.
inline constexpr i64 kFewestLinePanels = 8;

}  // namespace briskgemm
