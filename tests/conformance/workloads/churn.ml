(* The work of the OCaml workloads. ocaml_gaps.c keeps the gaps. *)
external tick : unit -> unit = "gaps_tick" [@@noalloc]
external write_gaps : unit -> unit = "gaps_write" [@@noalloc]

let work ?(tick = tick) rounds =
  let kept = Array.make 5000 [] in
  for i = 0 to (rounds * 5000) - 1 do
    if i mod 8 = 0 then tick ();
    kept.(i mod 5000) <- List.init 40 float_of_int
  done;
  tick ()

let serve answer =
  print_endline "ready";
  try
    while true do
      answer (int_of_string (input_line stdin));
      flush stdout
    done
  with End_of_file -> ()
