(* OCaml 4. ocaml_hooks.c keeps the account from the runtime's timing hooks. *)
external start : unit -> unit = "account_start"
external print : unit -> unit = "account_print"
external timed_major : unit -> unit = "account_major"

let () =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Churn.serve (fun rounds ->
      start ();
      Churn.work rounds;
      List.iter (fun collect -> collect (); Churn.tick ()) [ Gc.minor; Gc.minor; timed_major ];
      Churn.write_gaps ();
      print ())
