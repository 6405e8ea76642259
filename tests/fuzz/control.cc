// Plays the client of a Node. Each line of the input is a control message: JSON is sent as CBOR, any other
// line is sent as it is, and one that starts with '!' does not even get a length. The station's own calls
// come back to it, so that it runs jobs towards itself. Nothing but an Error may come of any of it.
#include <fcntl.h>

#include <array>
#include <random>
#include <set>
#include <sstream>

#include "bench/run/node.h"
#include "conformance/requests.h"
#include "control_seeds.h"
#include "fabric/run/agent.h"
#include "fuzz.h"
#include "session/rpc/rpc.h"

namespace uctool {
namespace {

/// The station's own tickets stay below this.
constexpr uint64_t kFirstTicket = uint64_t{1} << 32;

class Client final : public ByteStream {
 public:
  /// It hangs up after `patience`, since a job may be endless.
  Client(const std::string& input, Duration patience) : lines_(input), deadline_(Clock::now() + patience) {}

  std::optional<size_t> read(std::span<uint8_t> into) override {
    if (Clock::now() > deadline_) return std::nullopt;
    if (queue_.empty() && unanswered_.empty() && !queue_line()) return std::nullopt;
    const size_t length = std::min(into.size(), queue_.size());
    std::copy_n(queue_.begin(), length, into.begin());
    queue_.erase(queue_.begin(), queue_.begin() + static_cast<ptrdiff_t>(length));
    return length;
  }

  std::optional<size_t> write(std::span<const uint8_t> from) override {
    REQUIRE(from.size() > sizeof(uint32_t) && load<uint32_t>(from.data()) == from.size() - sizeof(uint32_t));
    const Json message = Json::from_cbor(from.begin() + sizeof(uint32_t), from.end(), true, false);
    REQUIRE(message.contains("kind"));
    const Json ticket = message.value("ticket", Json());
    if (message["kind"] == "reply" && !(ticket.is_number_unsigned() && ticket < kFirstTicket)) {
      unanswered_.erase(ticket.dump(-1, ' ', false, Json::error_handler_t::replace));
    } else {
      queue_.insert(queue_.end(), from.begin(), from.end());
    }
    return from.size();
  }

  /// Always ready, so that no wait sleeps.
  int fd() const override {
    static const Fd null(open("/dev/null", O_RDONLY | O_CLOEXEC));
    return null.get();
  }

 private:
  /// The line after a call waits for the answer, unless that call is marked "hurry".
  bool queue_line() {
    std::string line;
    if (!std::getline(lines_, line)) return false;
    if (line.starts_with('!')) {
      queue_.assign(line.begin() + 1, line.end());
      return true;
    }
    Json message = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (message.contains("request") && !message.contains("kind")) {
      message["kind"] = "call";
      message["ticket"] = next_ticket_++;
      if (!message.contains("hurry")) unanswered_.insert(message["ticket"].dump());
    }
    const Blob bytes = message.is_discarded() ? Blob(line.begin(), line.end()) : Json::to_cbor(message);
    queue_ = to_blob(static_cast<uint32_t>(bytes.size()));
    queue_.insert(queue_.end(), bytes.begin(), bytes.end());
    return true;
  }

  std::istringstream lines_;
  Time deadline_;
  Blob queue_;
  uint64_t next_ticket_ = kFirstTicket;
  std::set<std::string> unanswered_;
};

/// Returns the error that ended the conversation, or "" for a goodbye.
std::string converse(const std::string& input, Duration patience) {
  Quotas quotas({});
  const ClientContext client_context{quotas, 0, "127.0.0.1", /*trusted=*/true};
  Node node(std::chrono::seconds(20));
  Session& session = node.session;
  session.client_context = &client_context;  // As on a server, which listens on no further port.
  fabric::serve_agent(session);
  conformance::serve_requests(node);
  session.serve("die", [](Peer&, const Json&) { return Json(); });
  Peer& peer = session.add_peer("the fuzzer", std::make_unique<Client>(input, patience));
  // No fuzzer could guess the address, which is random.
  session.serve("connect_to_self", [&session](Peer& caller, const Json&) {
    Endpoint& endpoint =
        caller.connections.emplace_back(std::make_unique<Connection>(session.worker()))->endpoint();
    endpoint.connect(endpoint.address());
    return Json();
  });
  try {
    session.wait_for_peer([&] { return peer.left(); });
  } catch (const Error& error) {
    REQUIRE(error.fault <= Fault::kBroke);
    peer.leave(&error);
    return std::string("error: ") + error.what();
  }
  return "";
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  // A seed that has fallen behind the protocol would leave the handlers untried.
  for (const std::string& seed : fuzz::control_seeds()) {
    const std::string error = converse(seed, std::chrono::minutes(1));
    if (!error.empty()) std::fprintf(stderr, "%s%s\n", seed.c_str(), error.c_str());
    REQUIRE(error.empty());
  }
  fuzz::sow(fuzz::control_seeds());
  fuzz::sow({"\xbf\x64kind\x64here\xff\n!\x01", R"({"kind":"reply","ticket":0,"body":[[0]]})",
             R"({"kind":"failed","body":{"fault":1,"what":"","remedy":"","code":0}})"},
            "stray");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t length) {
  converse({data, data + length}, std::chrono::milliseconds(300));
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t length, size_t room);

/// Most changes to bytes only spoil the JSON, so half of the time this puts an awkward number in.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t length, size_t room, unsigned seed) {
  std::mt19937_64 dice(seed);
  std::string text(data, data + length);
  const size_t start = text.find_first_of("0123456789", dice() % (length + 1));
  if (dice() % 2 == 0 || start == std::string::npos) return LLVMFuzzerMutate(data, length, room);
  const std::array<uint64_t, 4> numbers{0, dice() % 10, (uint64_t{1} << dice() % 64) - dice() % 2,
                                        UINT64_MAX - dice() % 9};
  text.replace(start, text.find_first_not_of("0123456789", start) - start,
               std::to_string(numbers[dice() % numbers.size()]));
  return text.copy(reinterpret_cast<char*>(data), room);
}

}  // namespace uctool
