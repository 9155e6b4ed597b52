// How large values can get as a function of how large the inputs are, and the largest inputs for which they fit.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace nnc::onnx {

class Bounds;

/// The most that an element can be in size. It is infinite where that is not known.
struct Magnitude {
  double for_smallest = 0;   // if no input exceeds 1
  double for_any = 0;        // whatever the inputs are
  Bounds* bounds = nullptr;  // which has the step that works it out for other inputs, unless it is constant
  size_t step = 0;
};

inline Magnitude at_most(double value) { return {value, value}; }

/// It must not fall as either operand grows.
using Combine = std::function<double(double, double)>;

Magnitude combined(const Magnitude& a, const Magnitude& b, const Combine& combine);

class Bounds {
 public:
  /// An input whose type holds nothing beyond `range`. A mask gets only the room that the other inputs leave.
  Magnitude input(const std::string& name, double range, bool is_mask);

  /// Asks that `m` fit 32 bits. Throws `Error` if it may not, however small the inputs are.
  static void require_fit(const Magnitude& m);

  /// For each input that needs one, the largest size of a value for which all that was asked for fits.
  [[nodiscard]] std::map<std::string, double> limits() const;

 private:
  friend Magnitude combined(const Magnitude& a, const Magnitude& b, const Combine& combine);

  /// An input is the smaller of its limit and `a`, and has no `combine`.
  struct Step {
    Magnitude a;
    Magnitude b;
    Combine combine;
    bool must_fit = false;
  };

  using Limits = std::map<size_t, double>;  // by the step of each input

  /// The inputs that go into a value that does not fit.
  [[nodiscard]] std::set<size_t> culprits(const Limits& limits) const;

  /// Raises the limits of these inputs together, each until it is a culprit.
  void raise(std::set<size_t> inputs, Limits& limits) const;

  std::vector<Step> steps_;
  std::map<size_t, std::string> names_;
  std::set<size_t> masks_;
};

}  // namespace nnc::onnx
