// Makes a stream of sealed frames and loose bytes. However it is split, the parser must tell the same story,
// and that story, written out again, must be the stream.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>

#include "fuzz.h"
#include "transport/tcp/frame.h"

namespace uctool::tcp {
namespace {

using Bytes = std::vector<std::byte>;

void add_header(Bytes& to, uint8_t code, const Range& range) {
  std::array<std::byte, kAccessHeader> header;
  std::byte* end = code == kPut || code == kGet
                       ? write_access(header.data(), Code{code}, range.length, range.token, range.offset)
                       : write_head(header.data(), code, range.length);
  to.insert(to.end(), header.data(), end);
}

Bytes make_stream(FuzzedDataProvider& input) {
  Bytes stream;
  while (input.remaining_bytes() != 0) {
    const auto shape = input.ConsumeIntegral<uint8_t>();
    size_t length = shape < 240 ? shape % 16 : input.ConsumeIntegralInRange<size_t>(0, (1 << 24) - 1);
    if (shape >= 16) {
      const auto code = input.ConsumeIntegral<uint8_t>();
      add_header(stream, code, {shape, input.ConsumeIntegral<uint16_t>() * 0x1000100010001U, length});
      if (code != kPut && code != kData && code >= kAmIds) length = 0;
    }
    for (const uint8_t byte : input.ConsumeBytes<uint8_t>(length)) stream.push_back(std::byte{byte});
  }
  return stream;
}

/// A sink that writes out again what it is told.
struct Copier {
  bool on_message(uint8_t id, const std::byte* data, size_t length) {
    REQUIRE(id < kAmIds && length <= kMaxMessage);
    return on_header(id, {0, 0, length}) && on_bytes(data, length);
  }
  bool on_put(const Range& rest, const std::byte* data, size_t n) { return on_part(kPut, rest, data, n); }
  bool on_data(const Range& rest, const std::byte* data, size_t n) { return on_part(kData, rest, data, n); }
  bool on_get(const Range& range) { return on_header(kGet, range); }
  bool on_signal(Code code) {
    REQUIRE(code == kFlush || code == kDone || code == kRefusal || code == kPad);
    // A signal's length means nothing, so the sink is not told it.
    return on_header(code, {0, 0, load<Head>(stream.data() + copy.size()).length()});
  }

  bool on_header(uint8_t code, const Range& range) {
    REQUIRE(due.length == 0);
    add_header(copy, code, range);
    return true;
  }
  bool on_bytes(const std::byte* data, size_t length) {
    copy.insert(copy.end(), data, data + length);
    return !pauses;
  }
  bool on_part(Code code, const Range& rest, const std::byte* data, size_t length) {
    if (due.length == 0) {
      on_header(code, rest);
    } else {
      REQUIRE(code == due_code && rest.token == due.token && rest.offset == due.offset &&
              rest.length == due.length);
    }
    REQUIRE(length <= rest.length);
    due = {rest.token, rest.offset + length, rest.length - length};
    due_code = code;
    return on_bytes(data, length);
  }

  const Bytes& stream;
  bool pauses;
  Bytes copy{};
  Range due{};
  Code due_code = kPut;
};

/// Returns the bytes that were understood, and the damage after them.
std::pair<Bytes, const char*> parse_in_steps(const Bytes& stream, size_t step, bool pauses) {
  FrameParser parser;
  Copier sink{stream, pauses};
  for (size_t at = 0, end = 0, used = 1; used != 0 || end < stream.size(); at += used) {
    end = std::min(end + step, stream.size());
    const Bytes piece(stream.data() + at, stream.data() + end);  // So that ASan knows its bounds.
    used = parser.parse(piece.data(), piece.size(), sink);
    REQUIRE(sink.copy.size() == at + used && parser.rest().length == sink.due.length);
    if (parser.damage() == nullptr) continue;
    REQUIRE(parser.parse(piece.data(), piece.size(), sink) == 0);
    break;
  }
  return {sink.copy, parser.damage()};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t length) {
  FuzzedDataProvider input(data, length);
  const auto step = input.ConsumeIntegralInRange<size_t>(1, 64);
  const bool pauses = input.ConsumeBool();
  const Bytes stream = make_stream(input);

  const auto whole = parse_in_steps(stream, stream.size(), false);
  REQUIRE(parse_in_steps(stream, step, pauses) == whole);
  const auto& [understood, damage] = whole;
  REQUIRE(std::equal(understood.begin(), understood.end(), stream.begin()));

  // It waits only for the rest of a frame that is sound so far.
  const size_t left = stream.size() - understood.size();
  if (damage != nullptr || left < sizeof(Head)) return 0;
  const auto head = load<Head>(stream.data() + understood.size());
  REQUIRE(head.check == wire::checksum(head));
  REQUIRE(head.code() < kAmIds ? left < sizeof head + head.length() && head.length() <= kMaxMessage
                               : left < kAccessHeader);
  return 0;
}

}  // namespace uctool::tcp
