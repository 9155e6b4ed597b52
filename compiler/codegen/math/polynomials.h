// The polynomials of the vector math, constant term first. Each meets its function at the Chebyshev nodes of its
// interval. They are written out, and not fitted here, so that every host generates the same code.
#pragma once

#include <array>

namespace nnc::codegen::polynomials {

/// (exp(r) - 1 - r) / r^2, for |r| up to log(2) / 2.
inline constexpr std::array exp_f32{0x1p-1, 0x1.5554dd04e58bep-3, 0x1.55551933893e6p-5, 0x1.120b616c43f75p-7,
                                    0x1.6d10fc65baea5p-10};
inline constexpr std::array exp_f64{0x1p-1,
                                    0x1.5555555555557p-3,
                                    0x1.5555555555553p-5,
                                    0x1.1111111110128p-7,
                                    0x1.6c16c16c17bb7p-10,
                                    0x1.a01a01abcdff4p-13,
                                    0x1.a01a019dcf187p-16,
                                    0x1.71de02655ce1dp-19,
                                    0x1.27e4efad57d94p-22,
                                    0x1.af4da58ae6a2ep-26,
                                    0x1.1f53a818cb2dap-29};

/// (sin(r) / r - 1) / z, where z = r^2 and |r| is up to pi / 2.
inline constexpr std::array sin_f32{-0x1.555555546053p-3, 0x1.11110fdaaf87cp-7, -0x1.a01905ba420bfp-13,
                                    0x1.7196917ffa209p-19, -0x1.9db1cc2a53f1dp-26};
inline constexpr std::array sin_f64{-0x1.5555555555555p-3,  0x1.1111111111112p-7,   -0x1.a01a01a01a328p-13,
                                    0x1.71de3a558ffbp-19,   -0x1.ae6456980c7cep-26, 0x1.61246a9dc6da8p-33,
                                    -0x1.ae8334188b9ffp-41, 0x1.96064e9e20463p-49,  -0x1.3f76460563b1cp-57};

/// (2 atanh(s) / s - 2) / z, where z = s^2 is up to 0.0295.
inline constexpr std::array log_f32{0x1.55555b89cb004p-1, 0x1.997c0fa8ef47ap-2, 0x1.2eebdad0dacefp-2};
inline constexpr std::array log_f64{0x1.5555555555558p-1, 0x1.99999999950d4p-2, 0x1.2492492e2a9ap-2,
                                    0x1.c71c62a3d07a3p-3, 0x1.7462c5cea7201p-3, 0x1.39fc4b5de5021p-3,
                                    0x1.2b70b8beea9bap-3};

/// log(erfc(a)) / a, for a from 0 to 4.2.
inline constexpr std::array erf_f32{-0x1.20dd74ca98a16p+0,  -0x1.45f326145c7adp-1,  -0x1.a4e9222fb32eap-4,
                                    0x1.387e6153042b1p-6,   0x1.765a5d5e0d9d3p-12,  -0x1.fca39deb29a53p-10,
                                    0x1.c1f37fa5eb6c1p-11,  -0x1.dfc9dede40f8fp-13, 0x1.583979025f65dp-15,
                                    -0x1.462ea94ef6e45p-18, 0x1.721b6e42a48cp-22,   -0x1.7d35cf59b209ep-27};

}  // namespace nnc::codegen::polynomials
