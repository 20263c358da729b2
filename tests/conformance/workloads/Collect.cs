// Answers with its settings, and with the CPU time of a stretch in which it only collects.
using System;
using System.Runtime;
using System.Runtime.InteropServices;
using System.Threading;

class Collect
{
    static object Tree(int depth) =>
        depth == 0 ? new byte[16] : new[] { Tree(depth - 1), Tree(depth - 1) };

    [DllImport("libc")]
    static extern long clock();

    static long CpuNs() => clock() * 1000;

    class Finalizable
    {
        ~Finalizable() => CpuNs();
    }

    static long young, survived, finalizable;

    static void Count(GCMemoryInfo info)
    {
        young += info.GenerationInfo[0].SizeBeforeBytes -
                 info.GenerationInfo[0].FragmentationBeforeBytes;
        survived += info.PromotedBytes;
        finalizable += info.FinalizationPendingCount;
    }

    static void Main()
    {
        object kept = Tree(18);

        GC.Collect();
        CpuNs();
        Console.WriteLine("ready");
        Console.ReadLine();
        long start = CpuNs();
        while (CpuNs() - start < 600_000_000)
        {
            long last = GC.GetGCMemoryInfo().Index;

            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            while (GC.GetGCMemoryInfo().Index == last)
                Thread.Sleep(10);
            Count(GC.GetGCMemoryInfo());
            for (int i = 0; i < 10; i++)
                new Finalizable();
            GC.Collect();
            Count(GC.GetGCMemoryInfo());
        }
        long used = CpuNs() - start;
        GCMemoryInfo info = GC.GetGCMemoryInfo();
        Console.WriteLine($"[{used}, {(GCSettings.IsServerGC ? 1 : 0)}, " +
                          $"{(GCSettings.LatencyMode == GCLatencyMode.Batch ? 0 : 1)}, " +
                          $"{info.TotalAvailableMemoryBytes}, " +
                          $"{info.HeapSizeBytes - info.FragmentedBytes}, " +
                          $"{{\"young bytes\": {young}, \"survived bytes\": {survived}, " +
                          $"\"finalizable\": {finalizable}}}]");
        Console.ReadLine();
        GC.KeepAlive(kept);
    }
}
