#include "session/launch/child.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace uctool {
namespace {

constexpr int kNotRun = 127;

std::function<int(Fd)> executing(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return [arguments](const Fd& socket) {
    if (dup2(socket.get(), STDIN_FILENO) >= 0 && dup2(socket.get(), STDOUT_FILENO) >= 0)
      execvp(arguments[0], arguments.data());
    return kNotRun;
  };
}

}  // namespace

Child::Child(const std::vector<std::string>& command) : Child(executing(command)) {}

Child::Child(const std::function<int(Fd)>& body) {
  std::array<int, 2> pair{};
  check_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()), "socketpair");
  socket_ = Fd(pair[0]);
  Fd far_socket(pair[1]);
  const pid_t parent = getpid();
  pid_ = check_system(fork(), "fork");
  if (pid_ != 0) return;
  socket_ = {};
  // Ctrl-C reaches the whole process group, but it is for the parent to say when the run ends.
  std::signal(SIGINT, SIG_IGN);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(kNotRun);
  try {
    _exit(body(std::move(far_socket)));
  } catch (...) {  // The callers up the stack are the parent's.
    _exit(EXIT_FAILURE);
  }
}

Child::~Child() {
  using namespace std::chrono_literals;
  socket_ = {};
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (const Time deadline = Clock::now() + 200ms; Clock::now() < deadline;
         std::this_thread::sleep_for(100us)) {
      if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
    }
    kill(pid_, signal);
  }
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::unique_ptr<ByteStream> Child::take_stream() { return plain_stream(std::move(socket_)); }

std::vector<std::string> responder_command() {
  return {std::filesystem::read_symlink("/proc/self/exe"), "respond"};
}

}  // namespace uctool
