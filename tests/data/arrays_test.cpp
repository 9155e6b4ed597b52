#include <unistd.h>

#include <cmath>

#include "support.h"
#include "tools/data/array/formats.h"
#include "tools/data/array/safetensors.h"
#include "tools/data/schema.h"

namespace nnc::data {
namespace {

using namespace std::string_literals;
using Arrays = DataTest;

const std::string pairs = "input x: float[2]";
const std::string labelled = "input x: float[2]\ntarget y: class(3)";

std::string npy(std::string_view type, const Shape& shape, const std::string& numbers) {
  return npy_header(type, shape) + numbers;
}
std::string floats(const Shape& shape, const std::vector<float>& numbers) {
  return npy("<f4", shape, bytes_of(numbers));
}
std::string ints(const std::vector<int64_t>& numbers) { return npy("<i8", {std::ssize(numbers)}, bytes_of(numbers)); }

std::string npz(const std::map<std::string, std::string>& members) {
  const std::string path = fmt::format("{}nnc-{}.npz", testing::TempDir(), getpid());
  OutputFile file(path);
  write_npz(file, members);
  file.commit();
  const Bytes bytes = read_file(path);
  std::filesystem::remove(path);
  return std::string(bytes.view);
}

std::string idx(const std::vector<char>& shape, const std::string& numbers) {
  std::string bytes = "\0\0\x08"s + static_cast<char>(shape.size());
  for (char size : shape) bytes += "\0\0\0"s + size;
  return bytes + numbers;
}

std::string safetensors(const std::string& header, const std::string& numbers) {
  return bytes_of<uint64_t>({header.size()}) + header + numbers;
}

TEST_F(Arrays, EveryRealTypeGivesItsValues) {
  const std::vector<std::tuple<std::string, std::string, Values>> cases = {
      {"|b1", "\1\0"s, {1, 0}},
      {"|u1", "\xff\1", {255, 1}},
      {"|i1", "\xff\1", {-1, 1}},
      {">i2", "\xff\xfe\1\0"s, {-2, 256}},
      {"<u2", bytes_of<uint16_t>({65535, 2}), {65535, 2}},
      {"<u4", bytes_of<uint32_t>({4'000'000'000, 2}), {4e9, 2}},
      {"<u8", bytes_of<uint64_t>({uint64_t{1} << 63, 2}), {0x1p63, 2}},
      {"<f2", bytes_of<uint16_t>({0xc100, 0x0001}), {-2.5, 0x1p-24}},
      {">f4", "\x3f\xc0\0\0\xc0\0\0\0"s, {1.5, -2}},
      {"<f8", bytes_of<double>({0.1, -3}), {0.1, -3}},
      {"float32", bytes_of<float>({1.5, -2}), {1.5, -2}},
      {">h", "\xff\xfe\1\0"s, {-2, 256}},
      {"<f16", bytes_of<long double>({0.5, -3}), {0.5, -3}},
  };
  for (const auto& [type, numbers, expected] : cases) {
    EXPECT_EQ(examples(load(request_for(pairs, write("x.npy", npy(type, {1, 2}, numbers)))).main, "x"),
              Table2D{expected})
        << type;
  }
}

TEST_F(Arrays, AnNpyHeaderIsAnyDictionaryOfAKnownVersion) {
  const std::string header = "{\"shape\":\t(1,\n 2),\n 'fortran_order':\nFalse, 'descr': '|u1', }\n";
  auto load_version = [&](const std::string& version) {
    const std::string size = bytes_of<uint32_t>({static_cast<uint32_t>(header.size())});
    const std::string file = "\x93NUMPY" + version + size.substr(0, version[0] == 1 ? 2 : 4) + header + "\7\6";
    return examples(load(request_for(pairs, write("x.npy", file))).main, "x");
  };
  for (const std::string& version : {"\1\0"s, "\2\0"s, "\3\0"s}) EXPECT_EQ(load_version(version), (Table2D{{7, 6}}));
  EXPECT_FAILS(load_version("\1\1"), "version 1.1");
  EXPECT_FAILS(load_version("\4\0"s), "version 4.0");
}

TEST_F(Arrays, FortranOrderIsTransposed) {
  std::string file = floats({2, 3, 2}, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  file.replace(file.find("False"), 5, "True ");
  EXPECT_EQ(examples(load(request_for("input x: float[3, 2]", write("x.npy", file))).main, "x"),
            (Table2D{{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, 11}}));
}

TEST_F(Arrays, ShapesMayMergeAxesButNotReorderThem) {
  const std::string file = write("x.npy", floats({1, 2, 2, 3}, std::vector<float>(12)));
  EXPECT_EQ(load(request_for("input x: float[features]", file)).sizes.at("features"), "12");
  EXPECT_EQ(load(request_for("input x: float[1, 4, features]", write("m.npy", floats({1, 12}, std::vector<float>(12)))))
                .sizes.at("features"),
            "3");
  EXPECT_FAILS(load(request_for("input x: float[3, 2, 2]", file)), "[2, 2, 3]", "float[3, 2, 2]");
  EXPECT_FAILS(load(request_for("input x: float[11]", file)), "does not fit");
}

TEST_F(Arrays, ArchivesMatchByNameAndIgnoreTheRest) {
  const std::string x = floats({2, 2}, {1, 2, 3, 4});
  const std::string file = write("d.npz", npz({{"x", x}, {"y", ints({2, 0})}, {"names", npy("<U1", {1}, "a\0\0\0"s)}}));
  const Dataset dataset = load(request_for(labelled, file));
  EXPECT_EQ(examples(dataset.main, "x"), (Table2D{{1, 2}, {3, 4}}));
  EXPECT_EQ(scalars(dataset.main, "y"), (Values{2, 0}));

  Request request = request_for(labelled, write("e.npz", npz({{"x", x}, {"labels", ints({2, 0})}})));
  EXPECT_FAILS(load(request), "`y` is missing", "`labels`");
  request.optional = {"y"};
  EXPECT_FALSE(load(request).main.fields.contains("y"));
  request.data.push_back("y=" + write("y.npy.gz", gzip(ints({1, 1}))));
  EXPECT_EQ(scalars(load(request).main, "y"), (Values{1, 1}));
  request.data.back() = "y=" + write("y.npy", ints({1, 1, 1}));
  EXPECT_FAILS(load(request), "3 rows", "has 2");
  request.data.back() = "z=" + path("y.npy");
  EXPECT_FAILS(load(request), "no input or target `z`");
}

TEST_F(Arrays, BadValuesNameTheirRow) {
  auto load_with = [&](const std::vector<float>& x, const std::string& y) {
    return load(request_for(labelled, write("d.npz", npz({{"x", floats({2, 2}, x)}, {"y", y}}))));
  };
  EXPECT_FAILS(load_with({1, 2, 3, 4}, ints({1, 3})), "row 2", "holds 3", "0 to 2");
  EXPECT_FAILS(load_with({1, 2, 3, 4}, ints({-1, 0})), "row 1", "holds -1");
  EXPECT_FAILS(load_with({1, 2, 3, 4}, floats({2}, {0, 1.5})), "row 2", "1.5");
  EXPECT_FAILS(load_with({1, 2, NAN, 4}, ints({0, 0})), "row 2", "not finite");
  EXPECT_EQ(load_with({1, 2, 3, 4}, floats({2}, {0, 2})).main.layouts().at("y").storage, Storage::I32);

  Request request = request_for(pairs, write("x.npy", npy("<f8", {1, 2}, bytes_of<double>({1, 1e300}))));
  EXPECT_FAILS(load(request), "--precision f64");
  request.precision = Precision::F64;
  EXPECT_EQ(examples(load(request).main, "x"), (Table2D{{1, 1e300}}));
}

TEST_F(Arrays, OpenClassesAreNumberedInSortedOrder) {
  auto file = [&](const std::vector<int64_t>& y) {
    return write("d.npz", npz({{"x", floats({3}, {1, 2, 3})}, {"y", ints(y)}}));
  };
  const Dataset trained = load(request_for(classifier, file({10, -1, 2})));
  EXPECT_EQ(scalars(trained.main, "y"), (Values{2, 0, 1}));
  EXPECT_EQ(saved_labels(trained.schema, "y"), (std::vector<std::string>{"-1", "2", "10"}));
  EXPECT_EQ(scalars(load_after(trained, Purpose::Eval, classifier, file({2, 2, 10})).main, "y"), (Values{1, 1, 2}));
  EXPECT_FAILS(load_after(trained, Purpose::Eval, classifier, file({2, 0, 10})), "row 2", "training did not have");
}

TEST_F(Arrays, AnIdxFolderValidatesButNeverChooses) {
  write("train-images-idx3-ubyte.gz", gzip(idx({2, 1, 2}, "\1\2\3\xff")));
  write("train-labels-idx1-ubyte", idx({2}, "\2\1"));
  write("t10k-images.idx3-ubyte", idx({1, 1, 2}, "\7\6"));
  write("t10k-labels.idx1-ubyte", idx({1}, "\1"));
  Request request = request_for(labelled, folder_);
  const Dataset dataset = load(request);
  EXPECT_EQ(examples(dataset.main, "x"), (Table2D{{1, 2}, {3, 255}}));
  EXPECT_EQ(dataset.main.layouts().at("x").storage, Storage::U8);
  EXPECT_EQ(examples(*dataset.valid, "x"), (Table2D{{7, 6}}));
  EXPECT_FALSE(dataset.valid_is_explicit);
  EXPECT_EQ(dataset.files.size(), 4);
  EXPECT_EQ(examples(load_after(dataset, Purpose::Predict, labelled, folder_).main, "x"), (Table2D{{7, 6}}));
  EXPECT_EQ(load(request_for(pairs, folder_)).valid->fields.size(), 1);

  request.valid = {"0.5"};
  const Dataset shared = load(request);
  EXPECT_TRUE(shared.valid_is_explicit);
  EXPECT_EQ(shared.valid->fields.at("x").base, shared.main.fields.at("x").base);
  EXPECT_EQ(shared.valid->rows[0] + shared.main.rows[0], 1);
}

TEST_F(Arrays, TheFingerprintFollowsValuesAndSplit) {
  std::vector<float> numbers(200, 1);
  Request request = request_for(pairs, write("x.npy", floats({100, 2}, numbers)));
  request.valid = {"0.25"};
  const Dataset first = load(request);
  EXPECT_EQ(first.valid->rows.size(), 25);
  EXPECT_EQ(load(request).fingerprint, first.fingerprint);
  request.seed = 1;
  EXPECT_NE(load(request).fingerprint, first.fingerprint);
  request.seed = 0;
  numbers[101] = 2;
  write("x.npy", floats({100, 2}, numbers));
  EXPECT_NE(load(request).fingerprint, first.fingerprint);
  request.valid = {"20"};
  EXPECT_FAILS(load(request), "between 0 and 1");
}

TEST_F(Arrays, EveryTruncationIsAnError) {
  const std::string x = floats({2, 2}, {1, 2, 3, 4});
  const std::string tensors = encode_safetensors({{{"x", {{{1, 2}, {1, 2}}}}}});
  for (const auto& [name, whole] : std::map<std::string, std::string>{{"x.npy", x},
                                                                      {"x.npy.gz", gzip(x)},
                                                                      {"x.npz", npz({{"x", x}})},
                                                                      {"x.safetensors", tensors},
                                                                      {"x.idx", idx({1, 2}, "ab")}}) {
    EXPECT_NO_THROW(load(request_for(pairs, "x=" + write(name, whole))));
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_FAILS(load(request_for(pairs, "x=" + write(name, whole.substr(0, size)))), name) << size;
    }
  }
}

TEST_F(Arrays, DamageAndForeignFilesAreNamed) {
  const std::string x = floats({2, 2}, {1, 2, 3, 4});
  std::string zipped = npz({{"x", x}});
  zipped[zipped.find(x) + x.size() - 2] ^= 1;
  EXPECT_FAILS(load(request_for(pairs, write("x.npz", zipped))), "damaged");
  EXPECT_FAILS(load(request_for(pairs, write("x.npy", x + x))), "too long");
  EXPECT_FAILS(load(request_for(pairs, write("x.npy", npy("|O", {1}, "pickle")))), "Python objects");
  for (size_t at; (at = zipped.find(".npy")) != std::string::npos;) zipped.replace(at, 4, ".xml");
  EXPECT_FAILS(load(request_for(pairs, write("x.xlsx", zipped))), "as CSV");
  EXPECT_FAILS(load(request_for(pairs, write("x.parquet", "PAR1\x15\4\x15\2\1\1"))), "neither text");
  EXPECT_FAILS(load(request_for(pairs, path("absent.npy"))), "absent.npy", "No such file");
  EXPECT_FAILS(load(request_for(pairs, folder_)), "folder");
}

TEST_F(Arrays, GzipMembersAreJoined) {
  const std::string x = floats({1000, 2}, std::vector<float>(2000, 7));
  const Dataset dataset = load(request_for(pairs, write("x.npy.gz", gzip(x.substr(0, 8000)) + gzip(x.substr(8000)))));
  EXPECT_EQ(examples(dataset.main, "x"), Table2D(1000, {7, 7}));
}

TEST_F(Arrays, ALargeFileIsMappedAndLimitsAreQuick) {
  // These files are sparse: they have a size, but take no space.
  auto sparse = [&](const Shape& shape) {
    const std::string header = npy_header("|u1", shape);
    std::filesystem::resize_file(write("x.npy", header), header.size() + element_count(shape));
    Request request = request_for("input x: float[features]", path("x.npy"));
    request.purpose = Purpose::Predict;
    return request;
  };
  EXPECT_EQ(load(sparse({256, 1 << 30})).main.rows.size(), 256);
  EXPECT_FAILS(load(sparse({1, int64_t{1} << 31})), "limit is 2147483647");
  EXPECT_FAILS(load(sparse({int64_t{1} << 31, 1})), "limit is 2147483647");
  EXPECT_FAILS(allocate(0x1p60, "that"), "that needs", "memory");
  EXPECT_FAILS(load(request_for(pairs, write("x.npy", floats({int64_t{1} << 62, 4}, {})))), "impossible shape");
}

TEST_F(Arrays, SafetensorsRoundTrip) {
  const Safetensors contents = {{{"a", {{{3}, {1, 2.5, -3}}, Storage::F32}},
                                 {"b", {{{1, 1}, {0.1}}, Storage::F64}},
                                 {"count", {{{}, {7}}, Storage::I64}},
                                 {"none", {{{0, 2}, {}}, Storage::F32}}},
                                {{"key", "a \"quoted\"\nvalue"}}};
  EXPECT_EQ(read_safetensors(write("w", encode_safetensors(contents))), contents);
  EXPECT_EQ(read_safetensors(write("w", encode_safetensors({}))), Safetensors());
}

TEST_F(Arrays, SafetensorsAreWrittenATensorAtATime) {
  std::vector<float> scratch;
  const auto fetch = [&](const std::string& name) -> TensorValues {
    scratch.assign(name.size(), static_cast<float>(name.size()));
    return scratch;
  };
  write_safetensors(path("w"), {{"a", {{1}}}, {"bb", {{2}}}}, {{"key", "value"}}, fetch);
  const Safetensors expected = {{{"a", {{{1}, {1}}}}, {"bb", {{{2}, {2, 2}}}}}, {{"key", "value"}}};
  EXPECT_EQ(read_safetensors(path("w")), expected);

  // None of these could be read back, so none replaces the file.
  EXPECT_THROW(write_safetensors(path("w"), {{"a", {{2}}}}, {}, fetch), std::logic_error);
  EXPECT_FAILS(write_safetensors(path("w"), {{"__metadata__", {{12}}}}, {}, fetch), "`__metadata__`");
  std::string controls;
  controls.resize(17'000'000, '\1');  // each takes six bytes in JSON
  EXPECT_FAILS(write_safetensors(path("w"), {}, {{"key", controls}}, fetch), "room for");
  EXPECT_EQ(read_safetensors(path("w")), expected);
}

TEST_F(Arrays, SafetensorsCoverTheirBytesOnce) {
  auto entry = [](const char* name, int begin, int end) {
    return fmt::format(R"("{}":{{"dtype":"U8","shape":[{}],"data_offsets":[{},{}]}})", name, end - begin, begin, end);
  };
  auto read_with = [&](const std::string& first, const std::string& second, size_t header_size = 200) {
    std::string header = "{" + first + "," + second + "}";
    header.resize(header_size, ' ');
    return read_safetensors(write("w", safetensors(header, "\1\2\3"))).tensors.at("a").tensor.values;
  };
  EXPECT_EQ(read_with(entry("a", 1, 3), entry("b", 0, 1)), (Values{2, 3}));
  EXPECT_EQ(read_with(entry("a", 0, 3), entry("b", 3, 3), 0x8b1f), (Values{1, 2, 3}));  // which starts as gzip does
  EXPECT_FAILS(read_with(entry("a", 0, 2), entry("b", 1, 3)), "overlap");
  EXPECT_FAILS(read_with(entry("a", 0, 1), entry("b", 2, 3)), "1 byte in no tensor");
  EXPECT_FAILS(read_with(entry("a", 0, 1), entry("b", 1, 1)), "2 bytes in no tensor");
  EXPECT_FAILS(read_with(entry("a", 0, 3), entry("a", 0, 3)), "`a` twice");
}

TEST_F(Arrays, SafetensorsOfOtherTypesAndFaults) {
  auto read_as = [&](const std::string& type, const std::string& numbers) {
    const auto header =
        fmt::format(R"({{"w":{{"dtype":"{}","shape":[2],"data_offsets":[0,{}]}}}})", type, numbers.size());
    return read_safetensors(write("w", safetensors(header, numbers))).tensors.at("w").tensor.values;
  };
  EXPECT_EQ(read_as("BF16", bytes_of<uint16_t>({0x3fc0, 0xc000})), (Values{1.5, -2}));
  EXPECT_EQ(read_as("F16", bytes_of<uint16_t>({0x7bff, 0xfc00})), (Values{65504, -INFINITY}));
  EXPECT_EQ(read_as("F8_E4M3", "\x7e\x81"), (Values{448, -0x1p-9}));
  EXPECT_EQ(read_as("F8_E5M2", "\x7b\xbc"), (Values{57344, -1}));
  EXPECT_EQ(read_as("F8_E4M3FNUZ", "\x7f\x81"), (Values{240, -0x1p-10}));
  EXPECT_EQ(read_as("F8_E5M2FNUZ", "\x7f\xc0"), (Values{57344, -1}));
  EXPECT_EQ(read_as("F8_E8M0", "\x7e\x81"), (Values{0.5, 4}));
  EXPECT_EQ(read_as("I32", bytes_of<int32_t>({-5, 6})), (Values{-5, 6}));
  EXPECT_FAILS(read_as("C64", std::string(16, 0)), "`C64`");
  EXPECT_FAILS(read_as("F32", "1234"), "truncated");
  EXPECT_FAILS(read_safetensors(write("w", safetensors(R"({"w":{"shape":[-1]}})", ""))), "damaged");
  EXPECT_FAILS(read_safetensors(write("w", "a,b\n1,2\n3,4\n")), "not a safetensors file");
  EXPECT_FAILS(read_safetensors(write("w.pt", npz({{"x", ""}}))), "torch.save");
}

}  // namespace
}  // namespace nnc::data
