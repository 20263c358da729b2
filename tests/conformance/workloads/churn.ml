(* The work of the OCaml workloads. *)
let work rounds =
  let kept = Array.make 5000 [] in
  for i = 0 to (rounds * 5000) - 1 do
    kept.(i mod 5000) <- List.init 40 float_of_int
  done

let serve answer =
  print_endline "ready";
  try
    while true do
      answer (int_of_string (input_line stdin));
      flush stdout
    done
  with End_of_file -> ()
