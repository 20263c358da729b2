# Allocates on each thread, and answers from Base.gc_num(). With an argument, it logs to stderr.
const totals, gaps = sizehint!(Int[], 10_000), sizehint!(UInt64[], 100_000)
const last_ns = Ref(UInt64(0))

total_ns(counters = Base.gc_num()) = counters.total_time + counters.total_time_to_safepoint
after_collection(::Cint) = (push!(totals, total_ns()); nothing)

function tick()
    now = time_ns()
    now - last_ns[] > 50_000 && push!(gaps, last_ns[], now)
    last_ns[] = now
end

function churn(rounds, between)
    kept = Vector{Any}(nothing, 100_000)
    for i in 1:rounds * length(kept)
        kept[mod1(i, length(kept))] = [i, i]
        i % 64 == 0 && between()
    end
end

function answer(rounds)
    before = Base.gc_num()
    push!(empty!(totals), total_ns())
    empty!(gaps)
    last_ns[] = time_ns()
    GC.enable(true)
    others = [Threads.@spawn(churn(rounds, Returns(nothing))) for _ in 2:Threads.nthreads()]
    churn(rounds, tick)
    while !all(istaskdone, others)
        GC.safepoint()
        tick()
    end
    for is_full in (false, true)
        GC.gc(is_full)
        tick()
    end
    GC.enable(false)
    GC.gc()  # disabled, so not a pause
    write(get(ENV, "GAPS", "/dev/null"),
          join("$start $stop\n" for (start, stop) in Iterators.partition(gaps, 2)))
    after = Base.gc_num()
    println("""{"pauses_ns": [$(join(diff(totals), ", "))], "full": """,
            """$(after.full_sweep - before.full_sweep), "counted": $(after.pause - before.pause)}""")
    flush(stdout)
end

GC.enable(false)
GC.enable_logging(!isempty(ARGS))
# Julia makes a pipe non-blocking, and then drops lines. A file on a stalled disk would block.
const F_SETFL = 4
ccall(:fcntl, Cint, (Cint, Cint, Cint...), 2, F_SETFL, 0)
ccall(:jl_gc_set_cb_post_gc, Cvoid, (Ptr{Cvoid}, Cint),
      @cfunction(after_collection, Cvoid, (Cint,)), true)
println("ready")
flush(stdout)
foreach(line -> answer(parse(Int, line)), eachline(stdin))
