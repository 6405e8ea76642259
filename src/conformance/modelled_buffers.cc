#include "conformance/modelled_buffers.h"

namespace uctool::conformance {
namespace {

void throw_if(std::optional<Mismatch> mismatch, const char* where, const ModelledBuffers::Blame& blame) {
  if (!mismatch) return;
  const std::string operation = blame(mismatch->offset);
  throw mismatch->error(where + operation);
}

}  // namespace

ModelledBuffers::ModelledBuffers(Fixture& fixture, Peer& peer, size_t size, Access access)
    : fixture_(fixture),
      local_(fixture.iface(), size, Access::kLocal),
      remote_(peer, size, access),
      local_model_(size),
      remote_model_(size) {
  const uint64_t background = fixture.random().next();
  remote_.paint(background);
  paint(fixture.session(), remote_model_.data(), size, background);
  overwrite(0, size);
  remote_.settle();
}

uint64_t ModelledBuffers::remote_word(size_t offset, size_t bytes) const {
  return bytes == 4 ? load<uint32_t>(&remote_model_[offset]) : load<uint64_t>(&remote_model_[offset]);
}

void ModelledBuffers::note_put(size_t from, size_t to, size_t length) {
  copy_bytes(remote_model_.data() + to, local_model_.data() + from, length);
}

void ModelledBuffers::note_get(size_t from, size_t to, size_t length) {
  copy_bytes(local_model_.data() + to, remote_model_.data() + from, length);
}

uint64_t ModelledBuffers::note_atomic(const Atomic& atomic, size_t offset) {
  const uint64_t old = remote_word(offset, atomic.bytes);
  const uint64_t result = atomic.applied_to(old);
  std::memcpy(&remote_model_[offset], &result, atomic.bytes);
  return old;
}

void ModelledBuffers::overwrite(size_t offset, size_t length) {
  const uint64_t key = fixture_.random().next();
  fill_pattern(local_.buffer().host() + offset, length, key);
  local_.buffer().publish(offset, length);
  fill_pattern(local_model_.data() + offset, length, key);
}

void ModelledBuffers::verify_local(const Blame& blame) const {
  local_.buffer().refresh(0, size());
  throw_if(compare_bytes(local_model_.data(), local_.buffer().host(), size()), "the local buffer of ", blame);
}

void ModelledBuffers::verify(const Blame& blame) {
  throw_if(remote_.compare(remote_model_.data()), "the target of ", blame);
  verify_local(blame);
}

ModelledBuffers::Blame ModelledBuffers::blame(std::string operation) {
  return [operation = std::move(operation)](size_t& /*offset*/) { return operation; };
}

}  // namespace uctool::conformance
