#include "session/launch/launch.h"

#include <cstdlib>

#include "base/error.h"

#ifdef UCTOOL_HAS_PMIX
#include <dlfcn.h>
#include <pmix.h>

#include <atomic>
#include <deque>
#include <set>

#include "session/rpc/socket.h"
#endif

namespace uctool {

#ifdef UCTOOL_HAS_PMIX

class Launch::Pmix {
 public:
  Pmix() {
    if (library_ == nullptr) {
      throw Error(Fault::kCannotStart, std::string("PMIx cannot be loaded: ") + dlerror(),
                  "install libpmix, put its folder in LD_LIBRARY_PATH, or use --hosts");
    }
    check(function<decltype(PMIx_Init)>("PMIx_Init")(&self_, nullptr, 0), "PMIx_Init");
  }
  Pmix(const Pmix&) = delete;
  Pmix& operator=(const Pmix&) = delete;
  ~Pmix() { function<decltype(PMIx_Finalize)>("PMIx_Finalize")(nullptr, 0); }

  uint32_t rank() const { return self_.rank; }
  uint32_t local_rank() const { return get(self_.rank, PMIX_LOCAL_RANK)->data.uint16; }

  void publish(std::string card) const {
    pmix_value_t value{PMIX_STRING, {}};
    value.data.string = card.data();
    check(function<decltype(PMIx_Put)>("PMIx_Put")(PMIX_GLOBAL, kCardKey, &value), "PMIx_Put");
    check(function<decltype(PMIx_Commit)>("PMIx_Commit")(), "PMIx_Commit");
  }

  std::vector<Leader> gather(Duration timeout) {
    std::set<std::string> seen;
    for (uint32_t rank = 0, size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32; rank < size; ++rank) {
      const std::string host = get(rank, PMIX_HOSTNAME)->data.string;
      if (seen.insert(host).second) requests_.emplace_back(process(rank), host);
    }
    for (const Time deadline = Clock::now() + timeout; !ask_the_rest() && Clock::now() < deadline;)
      wait_for_fd(-1, 0, Clock::now() + std::chrono::milliseconds(20));
    std::vector<Leader> leaders;
    for (const Request& request : requests_)
      leaders.push_back(
          {request.host, request.state == kAnswered ? std::optional(request.card) : std::nullopt});
    return leaders;
  }

 private:
  static constexpr pmix_key_t kCardKey = "uctool.card";
  enum State : uint8_t { kToAsk, kAsked, kAnswered };

  /// PMIx's own thread answers it, at any time until PMIx_Finalize.
  struct Request {
    Request(const pmix_proc_t& process, std::string host) : process(process), host(std::move(host)) {}

    pmix_proc_t process;
    std::string host;
    std::string card;
    std::atomic<State> state = kToAsk;
  };
  using Value = std::unique_ptr<pmix_value_t, void (*)(pmix_value_t*)>;

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  void check(pmix_status_t status, const std::string& call) const {
    if (status == PMIX_SUCCESS) return;
    throw Error(Fault::kCannotStart,
                call + " failed: " + function<decltype(PMIx_Error_string)>("PMIx_Error_string")(status));
  }

  pmix_proc_t process(pmix_rank_t rank) const {
    pmix_proc_t other = self_;
    other.rank = rank;
    return other;
  }

  /// A number or a string that the launcher gave to every rank.
  Value get(pmix_rank_t rank, const char* key) const {
    const pmix_proc_t whose = process(rank);
    pmix_value_t* value = nullptr;
    check(function<decltype(PMIx_Get)>("PMIx_Get")(&whose, key, nullptr, 0, &value),
          std::string("PMIx_Get of ") + key);
    return {value, [](pmix_value_t* held) {
              if (held->type == PMIX_STRING) std::free(held->data.string);
              std::free(held);
            }};
  }

  /// Launchers give up on a rank that is late after a short time of their own, so it is asked for again.
  /// Returns whether all have answered.
  bool ask_the_rest() {
    const auto answer = [](pmix_status_t status, pmix_value_t* value, void* context) {
      Request& request = *static_cast<Request*>(context);
      const bool found = status == PMIX_SUCCESS && value != nullptr && value->type == PMIX_STRING;
      if (found) request.card = value->data.string;
      request.state = found ? kAnswered : kToAsk;
    };
    bool all = true;
    for (Request& request : requests_) {
      all &= request.state == kAnswered;
      if (request.state != kToAsk) continue;
      request.state = kAsked;
      check(function<decltype(PMIx_Get_nb)>("PMIx_Get_nb")(&request.process, kCardKey, nullptr, 0, answer,
                                                           &request),
            "PMIx_Get_nb");
    }
    return all;
  }

  /// Global, because its plug-ins look for its symbols there. Never closed: it leaves handlers for exit().
  void* library_ = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  pmix_proc_t self_{};
  std::deque<Request> requests_;
};

Launch::Launch() : pmix_(std::make_unique<Pmix>()) {}
bool Launch::first_of_job() const { return pmix_->rank() == 0; }
bool Launch::first_on_host() const { return pmix_->local_rank() == 0; }
void Launch::publish(const std::string& card) { pmix_->publish(card); }
std::vector<Launch::Leader> Launch::gather(Duration timeout) { return pmix_->gather(timeout); }

#else

class Launch::Pmix {};

Launch::Launch() {
  throw unsupported("this uctool was built without PMIx", "build it with PMIx's headers, or use --hosts");
}
bool Launch::first_of_job() const { return false; }
bool Launch::first_on_host() const { return false; }
void Launch::publish(const std::string& /*card*/) {}
std::vector<Launch::Leader> Launch::gather(Duration /*timeout*/) { return {}; }

#endif

Launch::~Launch() = default;

bool Launch::detected() { return std::getenv("PMIX_NAMESPACE") != nullptr; }

}  // namespace uctool
