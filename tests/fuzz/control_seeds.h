#pragma once

#include <string>
#include <vector>

#include "fabric/run/flow_fields.h"

namespace uctool::fuzz {

inline std::string request(const std::string& name, const std::string& fields = "") {
  return R"({"request":")" + name + R"(","body":{)" + fields + "}}\n";
}

inline std::string job(const std::string& workload, const std::string& ops) {
  return request("run_job",
                 R"("job":{"workload":)" + workload + R"(,"ops":[)" + ops + R"(],"layout":2,)" +
                     R"("size":8,"width":8,"count":3,"duration":null,"warmup":1,"latency":true,)" +
                     R"("bandwidth":true,"verify":0,"intervals":false,"depth":2,"working_set":null,)" +
                     R"("seed":1,"heap":{"align":8,"size":4096,"flush_worker":false,"blocking":false}})");
}

inline std::string flow() {
  Plan plan;
  plan.connect.destination = {"127.0.0.1", 0, {}};
  plan.sizes = {8};
  return request("prepare_flow", R"("plan":)" + Json(plan).dump()) + request("run_flow");
}

/// Conversations that a station takes to their end. They reach each handler but those that need
/// a remote key (`contend`) or an RDMA address (`prove`), or that a server refuses (`start_server`).
inline std::vector<std::string> control_seeds() {
  const std::string open =
      request(
          "open",
          R"("cpu":0,"spare_cpus":[],"run":1,"config":{"transport":"self","max_endpoints":2,"tx_depth":8,)"
          R"("memory":{"kind":0,"gpu":0},"peer_memory":{"kind":0,"gpu":0},)"
          R"("settings":{"given":{"shm.ring_size":"128K"}},"path":{"device":"",)"
          R"("port":0,"gid_index":0,"pkey_index":0,"mtu":0,"global":false,"sl":0,)"
          R"("traffic_class":0,"ip":"","rdma_cm":false}})") +
      request("connect_to_self");
  const std::string map = open + request("map", R"("size":16384,"access":2)");
  const std::string round = R"("handle":0,"round":{"op":"put","seed":1,"number":0,"count":2,"layout":)"
                            R"({"size":8,"stride":64,"slots":2,"qps":1,"banks":1,"start":4096}})";
  const std::string layout = R"({"size":8,"stride":64,"slots":2,"qps":1,"banks":1,"start":)";
  const std::string slots = R"("handle":0,"again":false,"map":{"op":"fadd","seed":1,"working_set":false,)"
                            R"("scratch":)" +
                            layout + R"(4096},"ring":)" + layout + "4224}}";
  std::vector<std::string> seeds{
      request("hello", R"("protocol":4,"version":"0","timeout":9000000000,"with_rdma":false)") +
          request("pick_cpus", R"("count":1,"device":"","taken":[0])") + request("survey"),
      open + request("connect", R"("addresses":[])") + request("counters") +
          request("expect", R"("seed":1)") + request("count", R"("qps":1)"),
      map + request("paint", R"("handle":0,"key":1)") +
          request("inspect", R"("handle":0,"offset":8,"length":8,"read":true)") +
          request("unmap", R"("handle":0)"),
      map + request("fill", round),
      map + request("start_slots", slots) + request("finish_slots", R"("scratch_ops":[0])"),
      open + request("sample_counters", R"("number":1,"device":"mlx5_0","port":1)"),
      request("examine", R"("scope":{"device":"mlx5_0","port":1,"peer_address":"","gid_index":0})") +
          request("port_counters", R"("device":"mlx5_0","port":1)") +
          request("placement", R"("device":"mlx5_0")"),
      request("list_interfaces") + flow(),
      open + request("loosen_connection"),
      open + job("0", R"("put")"),
      open + job("0", R"("am")"),
      open + job("0", R"("cswap")"),
      open + job("1", R"("put","get","am","fadd")"),
      open + job("2", R"("put")")};
  for (std::string& seed : seeds) seed += "{\"kind\":\"bye\"}\n";
  return seeds;
}

}  // namespace uctool::fuzz
