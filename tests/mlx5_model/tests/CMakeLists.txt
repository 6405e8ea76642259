find_package(GTest REQUIRED)
pkg_check_modules(MODEL_UCX REQUIRED IMPORTED_TARGET ucx-uct ucx-ucs)

add_executable(mlx5_model_tests error_test.cc feature_test.cc queue.cc rig.cc switch_test.cc transfer_test.cc)
target_link_libraries(mlx5_model_tests PRIVATE PkgConfig::MODEL_RDMA GTest::gtest_main)
add_executable(mlx5_model_ucx_check ucx_check.cc)
target_link_libraries(mlx5_model_ucx_check PRIVATE PkgConfig::MODEL_UCX)
# These wait for the model nearly all the time, and compile much faster unoptimised.
target_compile_options(mlx5_model_tests PRIVATE -O0)
target_compile_options(mlx5_model_ucx_check PRIVATE -O0)

cmake_path(SET with_model NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../with-mlx5-model)
set(pair ${CMAKE_CURRENT_SOURCE_DIR}/run-pair)

# model_test(NAME [OPTION...] COMMAND...): runs a command on the model.
# UCX would choose relaxed ordering by the CPU's model, so it is set, and a test that wants it says so.
function(model_test name)
  add_test(NAME model.${name} COMMAND ${with_model} ${ARGN})
  set_tests_properties(model.${name} PROPERTIES
    LABELS model
    TIMEOUT 120
    SKIP_RETURN_CODE 77
    ENVIRONMENT "UCTOOL_BUILD_DIR=${CMAKE_BINARY_DIR};UCX_HANDLE_ERRORS=none;UCX_IB_PCI_RELAXED_ORDERING=off")
endfunction()

# Programs by other authors vouch for the formats. Each run wraps its completion queue several times.
model_test(rc_pingpong ${pair} ibv_rc_pingpong -n 2000 -c)
model_test(rc_pingpong_events ${pair} ibv_rc_pingpong -n 1200 -e)
model_test(rc_pingpong_strict --strict-doorbell ${pair} ibv_rc_pingpong -n 2000 -s 16)
model_test(rc_pingpong_grh --grh-required ${pair} ibv_rc_pingpong -n 200 -g 0)
model_test(rc_pingpong_odp ${pair} ibv_rc_pingpong -n 200 -c --odp --prefetch)
model_test(rc_pingpong_implicit_odp ${pair} ibv_rc_pingpong -n 200 -c --odp --iodp)
model_test(srq_pingpong ${pair} ibv_srq_pingpong -n 20000 -c)
model_test(ud_pingpong ${pair} ibv_ud_pingpong -n 2000 -c)

set(perftest_options -F --noPeak)
model_test(write_bw_past_16_bits ${pair} ib_write_bw ${perftest_options} -s 8 -n 200000 -Q 1)
model_test(write_bw_64_mib ${pair} ib_write_bw ${perftest_options} -s 67108864 -n 5)
model_test(write_bw_shared_doorbells --strict-doorbell
  env MLX5_TOTAL_UUARS=4 MLX5_NUM_LOW_LAT_UUARS=2 ${pair} ib_write_bw ${perftest_options} -s 64 -n 2000 -q 12)
model_test(write_bw_dc --no-devx ${pair} ib_write_bw ${perftest_options} -c DC -q 4 -n 1000 -Q 1)
model_test(write_bw_odp ${pair} ib_write_bw ${perftest_options} --odp -n 1000)
model_test(read_bw ${pair} ib_read_bw ${perftest_options} -n 2000 -Q 1)
model_test(read_lat_events ${pair} ib_read_lat -F -e -n 500)
model_test(send_bw ${pair} ib_send_bw ${perftest_options} -n 2000 -Q 1)
model_test(atomic_bw ${pair} ib_atomic_bw ${perftest_options} -n 5000 -Q 1)

set(relaxed env UCX_IB_PCI_RELAXED_ORDERING=on)
foreach(transport rc_mlx5 dc_mlx5)
  set(ucx_perftest ${pair} ucx_perftest -d mlx5_0:1 -x ${transport} -f -w 100)
  model_test(ucx_${transport}_am ${ucx_perftest} -t am_bw -n 70000)
  model_test(ucx_${transport}_put_strict --strict-doorbell ${ucx_perftest} -t put_bw -n 20000)
  model_test(ucx_${transport}_fadd32 ${ucx_perftest} -t fadd -s 4 -n 1000)
  model_test(ucx_${transport}_fadd32_relaxed ${relaxed} ${ucx_perftest} -t fadd -s 4 -n 1000)
endforeach()

# The benchmarks hardly look at their data, so a value check through UCX vouches for that.
# ucx_check(NAME TRANSPORT EXPECTED-OUTPUT [OPTION...] [env SETTING...])
function(ucx_check name transport expected)
  model_test(ucx_values_${name} ${ARGN} $<TARGET_FILE:mlx5_model_ucx_check> ${transport})
  set_tests_properties(model.ucx_values_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

set(all_right "^40 kinds of operation checked, 0 wrong")
set(standard_right "^13 kinds of operation checked, 0 wrong")
foreach(kind rc dc)
  string(TOUPPER UCX_${kind}_MLX5 prefix)
  ucx_check(${kind} ${kind}_mlx5 ${all_right} env ${prefix}_TX_INLINE_RESP=64)
  ucx_check(${kind}_replies_in_memory ${kind}_mlx5 ${all_right} --strict-doorbell env ${prefix}_TX_INLINE_RESP=0)
  ucx_check(${kind}_no_devx ${kind}_mlx5 ${standard_right} --no-devx)
  ucx_check(${kind}_relaxed ${kind}_mlx5 ${all_right} ${relaxed})
  ucx_check(${kind}_no_devx_relaxed ${kind}_mlx5 ${standard_right} --no-devx ${relaxed})
endforeach()
ucx_check(no_masked_atomic rc_mlx5 ${standard_right} --fault no-masked-atomic)
# A damaged message header makes UCX abort, so the messages, which come first, are spared.
foreach(fault flip drop misplace)
  ucx_check(${fault} rc_mlx5 "wrong: get.*wrong: put" --fault ${fault}:1:40)
endforeach()
ucx_check(atomic_reply rc_mlx5 "wrong: cswap32 reply.* 12 wrong" --fault atomic-reply:1)
ucx_check(atomic_drop rc_mlx5 "wrong: add32 result.* 20 wrong" --fault atomic-drop:1)
ucx_check(masked_atomic rc_mlx5 "wrong: add32 result.* 17 wrong" --fault masked-atomic:1)

# own_test(FILTER [OPTION...]): the model's own tests of what no other program provokes.
function(own_test filter)
  string(REPLACE ".*" "" name ${filter})
  model_test(${name} ${ARGN} $<TARGET_FILE:mlx5_model_tests> --gtest_filter=${filter})
  set_tests_properties(model.${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

own_test(Errors.*)
foreach(suite Transfer Dc Ud Paging IndirectKey)
  own_test(${suite}.* --strict-doorbell)
endforeach()
own_test(Fault.Flip --fault flip:3:1)
own_test(Fault.Drop --fault drop:3:1)
own_test(Fault.Misplace --fault misplace:3:1)
own_test(Fault.AtomicReply --fault atomic-reply:3:1)
own_test(Fault.AtomicDrop --fault atomic-drop:3:1)
own_test(Fault.MaskedAtomic --fault masked-atomic:3:1)
own_test(Fault.NoMaskedAtomic --fault no-masked-atomic)
own_test(Fault.IgnoreFence --fault ignore-fence)
own_test(Fault.UdLoss --fault ud-loss:3:1)
own_test(Fault.UdDup --fault ud-dup:3:1)
own_test(Fault.UdReorder --fault ud-reorder:3:1)
own_test(Switch.StrictDoorbell --strict-doorbell)
own_test(Switch.NoDevx --no-devx)
own_test(Switch.FailQueries --fail-queries)
own_test(Switch.NoOdp --no-odp)
own_test(Switch.MaxMsg4096 --max-msg 4096)
own_test(Switch.MaxInline124 --max-inline 124)
own_test(Switch.Mtu512 --mtu 512)
own_test(Switch.GrhRequired --grh-required)
own_test(Switch.PortDown --port-down)

model_test(wrapper ${CMAKE_CURRENT_SOURCE_DIR}/script-test ${with_model})
