(* OCaml 5, with as many domains as its argument says. The account is from Runtime_events. *)
open Runtime_events

let pauses = ref 0 and pause_ns = ref 0 and minors = ref 0

(* For each domain: when it began to lead, and what it has done since. *)
let led_from = Array.make 128 0 and did = Array.make 128 []
let ns time = Int64.to_int (Timestamp.to_int64 time)

let runtime_begin domain time = function
  | EV_STW_LEADER -> led_from.(domain) <- ns time; did.(domain) <- []
  | (EV_MINOR | EV_MAJOR_GC_PHASE_CHANGE | EV_MAJOR_GC_CYCLE_DOMAINS) as phase ->
      did.(domain) <- phase :: did.(domain)
  | _ -> ()

(* A leader that does none of those only asks for slices, and stops no one. *)
let runtime_end domain time = function
  | EV_STW_LEADER when did.(domain) <> [] ->
      incr pauses;
      pause_ns := !pause_ns + ns time - led_from.(domain);
      if did.(domain) = [ EV_MINOR ] then incr minors
  | _ -> ()

let () =
  let domains = int_of_string Sys.argv.(1) in
  start ();
  let cursor = create_cursor None in
  let lost_events _ _ = failwith "events were lost" in
  let callbacks = Callbacks.create ~runtime_begin ~runtime_end ~lost_events () in
  Churn.serve (fun rounds ->
      let others = List.init (domains - 1) (fun _ -> Domain.spawn (fun () -> Churn.work rounds)) in
      Churn.work rounds;
      List.iter Domain.join others;
      Gc.major ();
      (* Reading allocates, and so may collect. *)
      while read_poll cursor callbacks None > 0 do () done;
      Printf.printf "{\"pauses\": %d, \"pause_ns\": %d, \"minors\": %d}\n" !pauses !pause_ns !minors;
      List.iter (fun count -> count := 0) [ pauses; pause_ns; minors ])
