#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "session/session.h"

// A request is a struct with `kName`, a `Reply` type, and UCTOOL_FIELDS if it has any.
namespace uctool {

#define UCTOOL_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

/// The reply of a request that returns nothing.
using Done = std::nullptr_t;

template <class Request>
Peer::Ticket ask(Peer& peer, const Request& request) {
  if constexpr (std::is_empty_v<Request>) {
    return peer.ask(Request::kName, nullptr);
  } else {
    return peer.ask(Request::kName, request);
  }
}

template <class Request>
typename Request::Reply await(Peer& peer, Peer::Ticket ticket) {
  const Json reply = peer.await(ticket);
  try {
    return reply.get<typename Request::Reply>();
  } catch (const Json::exception& error) {
    throw Error(Fault::kBroke, peer.name() + " sent a malformed reply: " + error.what());
  }
}

template <class Request>
typename Request::Reply call(Peer& peer, const Request& request) {
  return await<Request>(peer, ask(peer, request));
}

/// `handle(Peer&, const Request&)` returns the reply, or nothing if that is Done.
template <class Request, class Handle>
void serve(Session& session, Handle handle) {
  session.serve(Request::kName, [handle](Peer& peer, const Json& arguments) -> Json {
    Request request{};
    if constexpr (!std::is_empty_v<Request>) arguments.get_to(request);
    if constexpr (std::is_same_v<typename Request::Reply, Done>) {
      handle(peer, request);
      return nullptr;
    } else {
      return handle(peer, request);
    }
  });
}

}  // namespace uctool

template <>
struct nlohmann::adl_serializer<uctool::Duration> {
  static void to_json(json& out, const uctool::Duration& value) { out = value.count(); }
  static void from_json(const json& in, uctool::Duration& value) {
    value = uctool::Duration(in.get<int64_t>());
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};
