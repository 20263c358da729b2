# Allocates on each thread, and answers from Base.gc_num().
function churn(rounds)
    kept = Vector{Any}(nothing, 100_000)
    for i in 1:rounds * length(kept)
        kept[mod1(i, length(kept))] = [i, i]
    end
end

function answer(rounds)
    before = Base.gc_num()
    GC.enable(true)
    foreach(wait, [Threads.@spawn(churn(rounds)) for _ in 1:Threads.nthreads()])
    GC.gc(false)
    GC.gc(true)
    GC.enable(false)
    GC.gc()  # disabled, so not a pause
    after = Base.gc_num()
    change(field) = getfield(after, field) - getfield(before, field)
    println("""{"pauses": $(change(:pause)), "full": $(change(:full_sweep)), """,
            """"pause_ns": $(change(:total_time) + change(:total_time_to_safepoint))}""")
    flush(stdout)
end

GC.enable(false)
println("ready")
flush(stdout)
foreach(line -> answer(parse(Int, line)), eachline(stdin))
