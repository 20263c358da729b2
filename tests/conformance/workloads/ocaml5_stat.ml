(* OCaml 5. Starts Runtime_events, works, and answers with Gc's counts of collections so far. *)
let () =
  Churn.serve (fun rounds ->
      Runtime_events.start ();
      if rounds > 0 then Churn.work rounds;
      let stat = Gc.quick_stat () in
      Printf.printf "%d %d\n" stat.minor_collections stat.major_collections)
