// Keeps the account of .NET's collector from its events.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Threading;

class Listener : EventListener
{
    public readonly List<string> Starts = new(1 << 16), Triggers = new(1 << 16);
    public readonly List<long> Pauses = new(1 << 16), Stopping = new(1 << 16);
    public int Ends;
    readonly Dictionary<long, DateTime> began = new();

    public bool IsInPause
    {
        get { lock (this) return began.Count > 0; }
    }

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime")
            EnableEvents(source, EventLevel.Informational, (EventKeywords)1);
    }

    static uint Field(EventWrittenEventArgs e, string name) =>
        Convert.ToUInt32(e.Payload[e.PayloadNames.IndexOf(name)]);

    protected override void OnEventWritten(EventWrittenEventArgs e)
    {
        lock (this)
        {
            if (e.EventName.StartsWith("GCSuspendEEBegin") && Field(e, "Reason") is 1 or 6)
                began[e.OSThreadId] = e.TimeStamp;
            else if (e.EventName.StartsWith("GCSuspendEEEnd") &&
                     began.TryGetValue(e.OSThreadId, out DateTime start))
                Stopping.Add((e.TimeStamp - start).Ticks * 100);
            else if (e.EventName.StartsWith("GCRestartEEBegin") &&
                     began.Remove(e.OSThreadId, out start))
                Pauses.Add((e.TimeStamp - start).Ticks * 100);
            else if (e.EventName.StartsWith("GCStart"))
                Starts.Add($"[{Field(e, "Depth")}, {Field(e, "Reason")}, {Field(e, "Type")}]");
            else if (e.EventName.StartsWith("GCTriggered"))
                Triggers.Add($"[{e.OSThreadId}, {Field(e, "Reason")}]");
            else if (e.EventName.StartsWith("GCEnd"))
                Ends++;
        }
    }
}

class Watcher
{
    static readonly long[] ticks = new long[1 << 16];
    readonly Thread thread;
    int count;
    volatile bool done;

    public Watcher()
    {
        ticks[count++] = Stopwatch.GetTimestamp();
        (thread = new Thread(Watch)).Start();
    }

    void Watch()
    {
        for (bool isLast = false; !isLast && count < ticks.Length;)
        {
            isLast = done;
            Thread.Sleep(1);
            ticks[count++] = Stopwatch.GetTimestamp();
        }
    }

    public void Finish(string path)
    {
        done = true;
        thread.Join();
        using var gaps = new StreamWriter(path);
        for (int i = 1; i < count; i++)
            gaps.WriteLine($"{ticks[i - 1]} {ticks[i]}");
    }
}

class Trees
{
    static readonly object[] kept = new object[1 << 12];
    // A small heap is never collected in the background.
    static readonly byte[] ballast = new byte[8 << 20];

    static object Tree(int depth) =>
        depth == 0 ? new byte[16] : new[] { Tree(depth - 1), Tree(depth - 1) };

    static readonly Barrier turn = new(2);

    static void CollectInTurn()
    {
        while (true)
        {
            turn.SignalAndWait();
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            turn.SignalAndWait();
        }
    }

    static void Work(int rounds)
    {
        for (int round = 0; round < rounds; round++)
        {
            for (int i = 0; i < 2000; i++)
                kept[(round * 2000 + i) % kept.Length] = Tree(7);
            if (round % 8 == 3)
            {
                turn.SignalAndWait();
                turn.SignalAndWait();
            }
            if (round % 16 == 15)
                GC.Collect();
        }
    }

    static void Main()
    {
        var listener = new Listener();
        int unheard = GC.CollectionCount(0);
        string gaps = Environment.GetEnvironmentVariable("GAPS");

        GC.KeepAlive(ballast);
        new Thread(CollectInTurn) { Name = "asker", IsBackground = true }.Start();
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            Watcher watcher = gaps == null ? null : new Watcher();

            Work(int.Parse(line));
            // It waits for a background collection, and leaves room for the events and the answer.
            GC.Collect();
            watcher?.Finish(gaps);
            while (Volatile.Read(ref listener.Ends) < GC.CollectionCount(0) - unheard ||
                   listener.IsInPause)
                Thread.Sleep(1);
            lock (listener)
            {
                Console.WriteLine($"{{\"pauses_ns\": [{string.Join(", ", listener.Pauses)}], " +
                                  $"\"stopping_ns\": [{string.Join(", ", listener.Stopping)}], " +
                                  $"\"triggers\": [{string.Join(", ", listener.Triggers)}], " +
                                  $"\"starts\": [{string.Join(", ", listener.Starts)}]}}");
                listener.Pauses.Clear();
                listener.Stopping.Clear();
                listener.Starts.Clear();
                listener.Triggers.Clear();
            }
        }
    }
}
