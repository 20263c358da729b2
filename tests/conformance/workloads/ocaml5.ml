(* OCaml 5, with as many domains as its argument says. The account is from Runtime_events. *)
open Runtime_events

(* When each pause ended, and its length. *)
let pauses = ref [] and minors = ref 0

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
      pauses := (ns time, ns time - led_from.(domain)) :: !pauses;
      if did.(domain) = [ EV_MINOR ] then incr minors
  | _ -> ()

let () =
  let domains = int_of_string Sys.argv.(1) in
  start ();
  let cursor = create_cursor None in
  let lost_events _ _ = failwith "events were lost" in
  let callbacks = Callbacks.create ~runtime_begin ~runtime_end ~lost_events () in
  Churn.serve (fun rounds ->
      let finished = Atomic.make 1 in
      let other () = Churn.work ~tick:ignore rounds; Atomic.incr finished in
      let others = List.init (domains - 1) (fun _ -> Domain.spawn other) in
      Churn.work rounds;
      while Atomic.get finished < domains do Churn.tick () done;
      List.iter Domain.join others;
      Churn.tick ();
      Gc.major ();
      Churn.tick ();
      Churn.write_gaps ();
      (* Reading allocates, and so may collect. What follows it fits in the minor heap. *)
      Gc.minor ();
      while read_poll cursor callbacks None > 0 do () done;
      let lengths = List.map (fun (_, ns) -> string_of_int ns) (List.sort compare !pauses) in
      Printf.printf "{\"pauses_ns\": [%s], \"minors\": %d}\n" (String.concat ", " lengths) !minors;
      pauses := [];
      minors := 0)
