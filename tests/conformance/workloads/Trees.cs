// Keeps the account of .NET's collector from its events and GC.GetTotalPauseDuration().
using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.Threading;

class Listener : EventListener
{
    public readonly List<string> Starts = new(1 << 16);
    public int Pauses, Ends;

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
                Pauses++;
            else if (e.EventName.StartsWith("GCStart"))
                Starts.Add($"[{Field(e, "Depth")}, {Field(e, "Reason")}, {Field(e, "Type")}]");
            else if (e.EventName.StartsWith("GCEnd"))
                Ends++;
        }
    }
}

class Trees
{
    static readonly object[] kept = new object[1 << 12];
    // A small heap is never collected in the background.
    static readonly byte[] ballast = new byte[8 << 20];

    static object Tree(int depth) =>
        depth == 0 ? new byte[16] : new[] { Tree(depth - 1), Tree(depth - 1) };

    static void Work(int rounds)
    {
        for (int round = 0; round < rounds; round++)
        {
            for (int i = 0; i < 2000; i++)
                kept[(round * 2000 + i) % kept.Length] = Tree(7);
            if (round % 8 == 3)
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            if (round % 16 == 15)
                GC.Collect();
        }
    }

    static void Main()
    {
        var listener = new Listener();
        int unheard = GC.CollectionCount(0);

        GC.KeepAlive(ballast);
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            TimeSpan before = GC.GetTotalPauseDuration();

            Work(int.Parse(line));
            // It waits for a background collection, and leaves room for the events and the answer.
            GC.Collect();
            while (Volatile.Read(ref listener.Ends) < GC.CollectionCount(0) - unheard)
                Thread.Sleep(1);
            lock (listener)
            {
                long ns = (GC.GetTotalPauseDuration() - before).Ticks * 100;

                Console.WriteLine($"{{\"pauses\": {listener.Pauses}, \"pause_ns\": {ns}, " +
                                  $"\"starts\": [{string.Join(", ", listener.Starts)}]}}");
                listener.Pauses = 0;
                listener.Starts.Clear();
            }
        }
    }
}
